"""Each order's billable plays and impressions by day."""

from datetime import date
from string import Template
from typing import Any

from proofplay_dagster.catalog import audience
from proofplay_dagster.catalog.terms import BEGINNING
from proofplay_dagster.pipeline.summaries.rollups import builds
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_FRESH = audience.totals_of(SQL["billable"])


def source(warehouse: Warehouse, version: int, through: date) -> tuple[str, dict[str, Any]]:
    """A query for `order_id`, `day`, `plays` and `impressions` as the summaries stand, and its values."""
    every = builds.compare(warehouse, BEGINNING, through, version)
    kept = {own.day: own.generation for own in every if own.is_kept and not own.changed_orders}
    stale = [own.day for own in every if own.day not in kept]
    sql = f"{SQL['kept']} UNION ALL {_FRESH}" if stale else SQL["kept"]
    return sql, {"generations": list(kept.values()), "days": stale, "version": version}


def write(writer: Warehouse, own: builds.Day, generation: int) -> None:
    sql = Template(SQL["write"]).substitute(rows=_FRESH)
    writer.execute(sql, generation=generation, days=[own.day], version=own.now.catalog_version)
