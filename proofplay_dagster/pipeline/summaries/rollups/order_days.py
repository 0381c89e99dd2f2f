"""The billable plays and impressions of each order's items, by day."""

from collections.abc import Sequence
from datetime import date
from string import Template
from typing import Any

from proofplay_dagster.catalog.terms import BEGINNING
from proofplay_dagster.pipeline.summaries.rollups import builds
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)


def source(warehouse: Warehouse, version: int, through: date) -> tuple[str, dict[str, Any]]:
    """A query for `order_id`, `item`, `day`, `plays` and `impressions` as they stand now, and its values."""
    rollups = builds.compare(warehouse, BEGINNING, through, version)
    kept = {rollup.day: rollup.build for rollup in rollups if rollup.is_kept and not rollup.changed_orders}
    stale = [rollup.day for rollup in rollups if rollup.day not in kept]
    sql = f"{SQL['kept']} UNION ALL {SQL['fresh']}" if stale else SQL["kept"]
    return sql, {"builds": list(kept.values()), "days": stale}


def write(writer: Warehouse, new: Sequence[builds.RollupDay]) -> None:
    sql = Template(SQL["write"]).substitute(rows=SQL["fresh"])
    writer.execute(sql, builds=builds.numbers(new), days=[rollup.day for rollup in new])
