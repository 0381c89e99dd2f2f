"""An order's figures for days whose summaries cannot give them, judged again from the lines."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import reduce
from operator import or_
from string import Template
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster.billing import recount, recounted_days, wanted
from proofplay_dagster.billing.closes import Close
from proofplay_dagster.catalog import day_terms
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.pipeline.summaries.watermarks import Watermark
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

_COUNTS = {"reason": pa.int8(), "plays": pa.int64(), "airtime_ms": pa.int64()}
_SUMS = ("plays", "airtime_ms", "millionths")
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


class SinceClose:
    """How some orders' summaries have moved since a close: by late lines, corrections or new terms.

    Only the screens that were touched are judged again, for all of the orders at once.
    """

    def __init__(self, warehouse: Warehouse, close: Close, order_ids: Sequence[str]) -> None:
        self._warehouse, self.close, self._order_ids = warehouse, close, list(order_ids)
        self._then = Watermark(close.batch, close.catalog_version, close.rules)
        self._known: dict[date, tuple[Watermark, dict[str, pa.Table]]] = {}

    def recounts(self, order_id: str, since: date) -> Recounts:
        """The order's days that have moved, as the close saw them.

        It has their `delivery` from the day `since` on, and their `windows` within the closed month.
        """
        warehouse, close = self._warehouse, self.close
        now = watermarks.load_watermarks(warehouse, since, close.month.last_day)
        rows: dict[str, list[pa.Table]] = {name: [] for name in _SCHEMAS}
        whole = [day for day, watermark in now.items() if watermark.rules != close.rules]
        for day in whole:  # Other rules may have judged any line otherwise.
            screens = warehouse.query(SQL["screens"], day=day, tables=wanted.orders([order_id]))
            for name, table in _judge(warehouse, [order_id], day, self._then, screens, self._tables_of(day)):
                rows[name].append(table.drop_columns("order_id"))

        moved, differences = [], {name: [schema.empty_table()] for name, schema in _SCHEMAS.items()}
        for day, by_name in self._differences({day: now[day] for day in now if day not in whole}).items():
            its = {
                name: table.filter(pc.equal(table["order_id"], order_id)) for name, table in by_name.items()
            }
            if any(map(len, its.values())):
                moved.append(day)
                for name, table in its.items():
                    differences[name].append(table.drop_columns("order_id"))
        for name, schema in _SCHEMAS.items() if moved else ():
            its_days = [day for day in moved if name in self._tables_of(day)]
            summarized = warehouse.query(SQL[f"summarized_{name}"], order_id=order_id, days=its_days)
            rows[name].append(_netted([summarized.cast(schema), *differences[name]]))
        return Recounts(sorted(whole + moved), rows)

    def _tables_of(self, day: date) -> list[str]:
        return list(_SCHEMAS) if day in self.close.month else ["delivery"]

    def _differences(self, now: Mapping[date, Watermark]) -> dict[date, dict[str, pa.Table]]:
        """What has to be added to each day's summaries, as they are `now`, to give what the close saw."""
        warehouse, then = self._warehouse, self._then
        unknown = {
            day: mark for day, mark in now.items() if day not in self._known or self._known[day][0] != mark
        }
        newest = max((mark.catalog_version for mark in unknown.values()), default=0)
        rejudged = watermarks.NO_SCREENS
        if newest > then.catalog_version:
            rejudged = watermarks.screens_to_rejudge(warehouse, list(unknown), then.catalog_version, newest)
        reader = day_terms.Reader(warehouse, unknown)
        for day, mark in unknown.items():
            screen_ids = set(rejudged.filter(pc.field("day") == day)["screen_id"].to_pylist())
            screen_ids |= recounted_days.with_new_lines(warehouse, day, then.batch, mark.batch)
            self._known[day] = mark, self._difference(day, mark, screen_ids, reader) if screen_ids else {}
        return {day: self._known[day][1] for day in now}

    def _difference(
        self, day: date, now: Watermark, screen_ids: set[str], reader: day_terms.Reader
    ) -> dict[str, pa.Table]:
        theirs = self._warehouse.query(SQL["screens"], day=day, tables=wanted.orders(self._order_ids))
        among = theirs.filter(pc.field("screen_id").isin(pa.array(screen_ids, pa.string())))
        signed: dict[str, list[pa.Table]] = {}
        for as_of, sign in ((self._then, 1), (now, -1)):
            for name, table in _judge(
                self._warehouse, self._order_ids, day, as_of, among, self._tables_of(day), reader
            ):
                columns = {
                    n: pc.multiply(table[n], sign) if n in _SUMS else table[n] for n in table.column_names
                }
                signed.setdefault(name, []).append(pa.table(columns))
        return {name: _netted(tables) for name, tables in signed.items()}


def as_closed(warehouse: Warehouse, order_id: str, since: date, close: Close) -> Recounts:
    return SinceClose(warehouse, close, [order_id]).recounts(order_id, since)


def _netted(tables: Sequence[pa.Table]) -> pa.Table:
    """Their rows added up, without those that cancel out."""
    rows = pa.concat_tables(tables)
    keys = [name for name in rows.column_names if name not in _SUMS]
    sums = [name for name in rows.column_names if name in _SUMS]
    added = rows.group_by(keys).aggregate([(name, "sum") for name in sums]).rename_columns(keys + sums)
    return added.filter(reduce(or_, (pc.field(name) != 0 for name in sums))).select(rows.column_names)


def windows_on_screens(
    warehouse: Warehouse, order_id: str, screens: Mapping[date, list[str]]
) -> list[pa.Table]:
    """An order's windows on each day's screens, from the lines as of that day's watermark.

    No summary has order, screen and window together.
    """
    by_day = watermarks.load_watermarks(warehouse)
    return [
        table.drop_columns("order_id")
        for day, ids in screens.items()
        for _, table in _judge(
            warehouse, [order_id], day, by_day[day], pa.table({"screen_id": ids}), ["windows"]
        )
    ]


def _judge(
    warehouse: Warehouse,
    order_ids: list[str],
    day: date,
    as_of: Watermark,
    among: pa.Table,
    names: list[str],
    reader: day_terms.Reader | None = None,
) -> Iterator[tuple[str, pa.Table]]:
    if not among.num_rows:
        return
    screens = recount.screens(warehouse, day, as_of.batch, among)
    for arguments in recount.queries(
        warehouse, day, as_of.batch, as_of.catalog_version, screens, order_ids, as_of.rules, reader
    ):
        for name in names:
            sql = Template(SQL[name]).substitute(judged=recount.judged(as_of.rules))
            schema = _SCHEMAS[name].append(pa.field("order_id", pa.string()))
            yield name, warehouse.query(sql, **arguments).cast(schema)
