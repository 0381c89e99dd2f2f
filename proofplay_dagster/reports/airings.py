"""One order's airings, counted by verdict. No query here returns anything of another order."""

from dataclasses import asdict, dataclass, replace
from datetime import date
from string import Template
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.pipeline import verdicts
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

UNBILLED = tuple(reason for reason in verdicts.REASONS if reason not in ("billable", "house"))

_COLUMNS = {
    "day": "day",
    "screen": "screen_id, argMax(a.venue, day) AS venue, argMax(a.city, day) AS city",
    "venue": "venue, uniqExact(screen_id) AS screens",
    "city": "city, uniqExact(screen_id) AS screens",
    "content": "toString(content_id) AS content_id",
    "window": "window_ms",
}


@dataclass(frozen=True)
class Selection:
    """An order's airings from `first` to `last`: on any screen, or on those among `screens` and in `venues`."""

    order_id: str
    first: date
    last: date
    screens: tuple[str, ...] = ()
    venues: tuple[str, ...] = ()

    @property
    def is_narrowed(self) -> bool:
        return bool(self.screens or self.venues)


def has_aired(warehouse: Warehouse, order_id: str) -> bool:
    return bool(order_id and warehouse.value(SQL["has_aired"], order_id=order_id))


def count(warehouse: Warehouse, selection: Selection, by: str, version: int) -> list[dict[str, Any]]:
    """A row for each day, screen, venue, city, content or window with airings, in that order.

    Each has `plays`, `billable`, a count for each of `UNBILLED`, and `airtime_ms`.
    """
    if by != "window":
        return warehouse.rows(_totals(SQL["delivery"], by), **_values(selection, version))
    if selection.is_narrowed:
        rows = _windows_from_plays(warehouse, selection, version)
    else:
        rows = warehouse.rows(_totals(SQL["windows"], by), **_values(selection, version))
    return [{"window": days.instant(row.pop("window_ms"), warehouse.zone), **row} for row in rows]


def _values(selection: Selection, version: int) -> dict[str, Any]:
    lists = {"screens": list(selection.screens), "venues": list(selection.venues)}
    return {**asdict(selection), **lists, "version": version}


def _totals(airings: str, by: str) -> str:
    by_reason = ", ".join(
        f"sumIf(a.plays, reason = {verdicts.REASONS.index(name)}) AS {name}"
        for name in ("billable", *UNBILLED)
    )
    return Template(SQL["totals"]).substitute(columns=_COLUMNS[by], by_reason=by_reason, airings=airings)


def _windows_from_plays(warehouse: Warehouse, selection: Selection, version: int) -> list[dict[str, Any]]:
    """No summary has order, screen and window together. Judging as of each day's mark agrees with them."""
    airings = Template(SQL["order_airings"]).substitute(plays=verdicts.with_earlier_end(SQL["screen_plays"]))
    sql = _totals(Template(SQL["judged_windows"]).substitute(judged=verdicts.judged(airings)), "window")
    screens_by_day = Template(SQL["screens_by_day"]).substitute(delivery=SQL["delivery"])
    rows = []
    for aired in warehouse.rows(screens_by_day, **_values(selection, version)):
        day_terms = terms.for_day(warehouse, aired["day"], aired["catalog_version"])
        own = day_terms.bookings.filter(pc.field("order_id") == selection.order_id)
        rows += warehouse.rows(
            sql,
            tables={
                **verdicts.tables(replace(day_terms, bookings=own)),
                "chosen": pa.table({"screen_id": aired["screen_ids"]}),
            },
            order_id=selection.order_id,
            batch=aired["batch"],
            start_ms=days.start_ms(aired["day"], warehouse.zone),
            end_ms=days.end_ms(aired["day"], warehouse.zone),
        )
    return rows
