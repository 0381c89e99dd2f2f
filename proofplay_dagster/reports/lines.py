"""One day in full detail: where an order was due, each line with its verdict, and its uploads."""

from dataclasses import dataclass
from datetime import date, time
from string import Template
from typing import Any

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import recount
from proofplay_dagster.catalog import terms
from proofplay_dagster.pipeline import verdicts
from proofplay_dagster.reports import airings
from proofplay_dagster.reports.airings import Selection
from proofplay_dagster.rows import Row
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

_AIRINGS = Template(SQL["airings"]).substitute(judged=recount.judged())


@dataclass(frozen=True)
class Stretch:
    """A page of some screens' lines, in order of time."""

    day: date
    screen_ids: tuple[str, ...]
    order_id: str | None  # None for every airing, and the events too.
    from_hour: int
    offset: int
    limit: int


def screens_of_day(warehouse: Warehouse, order_id: str, day: date) -> list[Row]:
    """An order's `COUNTS` on each screen that aired it, and zeros for each that was booked and did not."""
    return airings.count(warehouse, Selection(order_id, day, day, terms.current_version(warehouse)), "screen")


def judged(warehouse: Warehouse, stretch: Stretch, batch: int, version: int) -> tuple[list[Row], int]:
    """The lines, each airing with its `verdict` as of a batch and a catalogue, and their number in all."""
    day, screen_ids, bounds = stretch.day, list(stretch.screen_ids), _bounds(warehouse, stretch.day)
    since_ms = days.local_ms(day, time(stretch.from_hour), warehouse.zone)
    wanted = {"since_ms": since_ms, "limit": stretch.offset + stretch.limit}
    parts = []
    if stretch.order_id is None:
        orders = warehouse.query(SQL["orders"], screen_ids=screen_ids, **bounds)["order_id"].to_pylist()
        parts.append(warehouse.rows(SQL["events"], screen_ids=screen_ids, batch=batch, **bounds, **wanted))
    else:
        orders = [stretch.order_id]
    among = pa.table({"screen_id": pa.array(screen_ids, pa.string())})
    screens = recount.screens(warehouse, day, batch, among)
    for arguments in recount.queries(warehouse, day, batch, version, screens, orders):
        parts.append(warehouse.rows(_AIRINGS, **arguments, **wanted))
    rows = sorted(
        (row for part in parts for row in part),
        key=lambda r: (r["start_ms"], r["screen_id"], r["boot"], r["seq"]),
    )
    shown = [
        row | {"verdict": verdicts.REASONS[row["reason"]] if "reason" in row else None}
        for row in rows[stretch.offset : stretch.offset + stretch.limit]
    ]
    return shown, sum(part[0]["total"] for part in parts if part)


def uploads(warehouse: Warehouse, screen_id: str, day: date, batch: int) -> list[Row]:
    """The uploads that brought a screen's accepted lines of a day, even if `raw_uploads` has dropped them."""
    return warehouse.rows(SQL["uploads"], screen_id=screen_id, batch=batch, **_bounds(warehouse, day))


def set_aside(warehouse: Warehouse, screen_ids: tuple[str, ...], day: date) -> dict[str, int]:
    """By screen, how many lines that claim a day or arrived on it are still set aside."""
    rows = warehouse.rows(SQL["set_aside"], screen_ids=list(screen_ids), **_bounds(warehouse, day))
    return {row["id"]: row["lines"] for row in rows}


def _bounds(warehouse: Warehouse, day: date) -> dict[str, Any]:
    start, end = days.start_ms(day, warehouse.zone), days.end_ms(day, warehouse.zone)
    return {
        "start_ms": start,
        "end_ms": end,
        "first_hour": start // days.HOUR_MS,
        "last_hour": (end - 1) // days.HOUR_MS,
    }
