"""The billable plays and impressions of each order's items, by day."""

from datetime import date
from string import Template
from typing import Any

from proofplay_dagster.catalog.terms import BEGINNING
from proofplay_dagster.pipeline.summaries.rollups import builds
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)


def source(warehouse: Warehouse, version: int, through: date) -> tuple[str, dict[str, Any]]:
    """A query for `order_id`, `item`, `day`, `plays` and `impressions` as they stand now, and its values."""
    rollups = builds.compare(warehouse, BEGINNING, through, version)
    kept = {rollup.day: rollup.build for rollup in rollups if rollup.is_kept and not rollup.changed_orders}
    stale = [rollup.day for rollup in rollups if rollup.day not in kept]
    sql = f"{SQL['kept']} UNION ALL {SQL['fresh']}" if stale else SQL["kept"]
    return sql, {"builds": list(kept.values()), "days": stale}


def write(writer: Warehouse, day: date, build: int) -> None:
    writer.execute(Template(SQL["write"]).substitute(rows=SQL["fresh"]), build=build, days=[day])
