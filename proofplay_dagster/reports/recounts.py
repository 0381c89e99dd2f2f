"""An order's figures for days whose summaries cannot give them, judged again from the lines."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from string import Template
from typing import Any

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import recount
from proofplay_dagster.billing.closes import Close
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.pipeline.summaries.watermarks import Watermark
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_COUNTS = {"reason": pa.int8(), "plays": pa.int64(), "airtime_ms": pa.int64()}
_KEYS = {"day": pa.date32(), "screen_id": pa.string(), "item": pa.uint64(), "content_id": pa.string()}
_SCHEMAS = {
    "delivery": pa.schema({**_KEYS, **_COUNTS, "millionths": pa.int64()}),
    "windows": pa.schema({"window_ms": pa.int64(), **_COUNTS}),
}


@dataclass(frozen=True)
class Recounts:
    """Rows of `delivery` and `windows` that stand in for the summaries of some days."""

    days: Sequence[date] = ()
    rows: Mapping[str, list[pa.Table]] = field(default_factory=dict)

    def arguments(self) -> dict[str, Any]:
        tables = {
            f"recounted_{name}": pa.concat_tables([schema.empty_table(), *self.rows.get(name, ())])
            for name, schema in _SCHEMAS.items()
        }
        return {"recounted_days": list(self.days), "tables": tables}


def as_closed(warehouse: Warehouse, order_id: str, since: date, close: Close) -> Recounts:
    """The days that late lines, corrections, new terms or new rules have touched since a close.

    It has their `delivery` from the day `since` on, and their `windows` within the closed month.
    """
    then = Watermark(close.batch, close.catalog_version, close.rules)
    now = watermarks.load_watermarks(warehouse, since, close.month.last_day)
    changed = set(warehouse.query(SQL["touched_days"], batch=close.batch)["day"].to_pylist()) & now.keys()
    changed |= {day for day, watermark in now.items() if watermark.rules != close.rules}
    newest = max((watermark.catalog_version for watermark in now.values()), default=0)
    if newest > close.catalog_version:
        rejudged = watermarks.screens_to_rejudge(warehouse, list(now), close.catalog_version, newest)
        changed.update(rejudged["day"].unique().to_pylist())

    rows: dict[str, list[pa.Table]] = {name: [] for name in _SCHEMAS}
    for day in changed:
        screens = warehouse.query(SQL["screens"], order_id=order_id, **days.bounds(day, day, warehouse.zone))
        names = list(_SCHEMAS) if day in close.month else ["delivery"]
        for name, table in _judge(warehouse, order_id, day, then, screens, names):
            rows[name].append(table)
    return Recounts(sorted(changed), rows)


def windows_on_screens(
    warehouse: Warehouse, order_id: str, screens: Mapping[date, list[str]]
) -> list[pa.Table]:
    """No summary has order, screen and window together. Each day is judged as its summaries were."""
    by_day = watermarks.load_watermarks(warehouse)
    return [
        table
        for day, ids in screens.items()
        for _, table in _judge(
            warehouse, order_id, day, by_day[day], pa.table({"screen_id": ids}), ["windows"]
        )
    ]


def _judge(
    warehouse: Warehouse, order_id: str, day: date, as_of: Watermark, among: pa.Table, names: list[str]
) -> Iterator[tuple[str, pa.Table]]:
    if not among.num_rows:
        return
    screens = recount.screens(warehouse, day, as_of.batch, among)
    for arguments in recount.queries(
        warehouse, day, as_of.batch, as_of.catalog_version, screens, [order_id], as_of.rules
    ):
        for name in names:
            sql = Template(SQL[name]).substitute(judged=recount.judged(as_of.rules))
            yield name, warehouse.query(sql, **arguments).cast(_SCHEMAS[name])
