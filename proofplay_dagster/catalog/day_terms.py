"""All that it takes to judge the airings that start on one network day, and to count their audience."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.opening import Daypart, steady_offsets
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

NO_AUDIENCE = -1  # The catalogue gives none, so a play counts what its log gave, or else 1.

_FEW_SCREENS = 500  # A query can name this many.

_INSTANTS = pa.list_(pa.int64())
_DAYPARTS = pa.schema(
    {"daypart": pa.uint64(), "timezone": pa.string(), "starts_ms": _INSTANTS, "ends_ms": _INSTANTS}
)
_CREATIVES = pa.schema(
    {
        "order_id": pa.string(),
        "item": pa.uint64(),
        "content_id": pa.string(),
        "spot_ms": pa.uint32(),
        "is_own": pa.bool_(),
    }
)
_OFFSETS = pa.schema(
    {"timezone": pa.string(), "start_ms": pa.int64(), "end_ms": pa.int64(), "offset_ms": pa.int64()}
)


@dataclass(frozen=True)
class DayTerms:
    """Tables without nulls, ready to be sent with a query.

    An item is booked on a screen if it does not `needs_booking`, if their `places` have one in common, or
    if `bookings` has the screen for that item or for item 0.
    """

    start_ms: int  # Of the day.
    # order_id: every order known that day.
    orders: pa.Table
    # order_id, item, spot_ms, needs_booking, has_own_bookings, places, has_creatives, weekdays, from_s,
    # until_s, daypart (0 is always): the items in flight, in the order of their keys.
    items: pa.Table
    # order_id, item, screen_id: the bookings that name only a screen, of orders in flight.
    bookings: pa.Table
    # order_id, item, content_id, spot_ms, is_own: what each item that `has_creatives` takes.
    creatives: pa.Table
    # screen_id, opens_ms, closes_ms, timezone, places: every screen known, and its disjoint open times.
    screens: pa.Table
    # daypart, timezone, starts_ms, ends_ms: the disjoint times of each daypart in each screen's zone.
    dayparts: pa.Table
    # screen_id, from_ms, audience (in millionths, or NO_AUDIENCE): each holds until the screen's next row.
    # They are in order, and each screen's first is from the day's start.
    audiences: pa.Table

    def of_orders(self, order_ids: Sequence[str]) -> "DayTerms":
        """The same terms, but only enough to judge the airings of some orders."""
        theirs = pc.field("order_id").isin(pa.array(order_ids, pa.string()))
        names = ("orders", "items", "bookings", "creatives")
        return replace(self, **{name: getattr(self, name).filter(theirs) for name in names})


def for_day(warehouse: Warehouse, day: date, version: int, screen_ids: Sequence[str] = ()) -> DayTerms:
    """With `screen_ids`, it may be only enough to judge those screens.

    Planning a query takes up to a tenth of a second, so those that can find nothing are left out.
    """
    screen_ids = screen_ids if len(screen_ids) <= _FEW_SCREENS else ()

    def query(name: str, **tables: pa.Table) -> pa.Table:
        return warehouse.query(
            SQL[name], day=day, version=version, screen_ids=list(screen_ids), tables=tables
        )

    bounds = days.start_ms(day, warehouse.zone), days.end_ms(day, warehouse.zone)
    items = query("items")
    screens = query(
        "screens", hours=terms.openings(warehouse, day, day, version, screen_ids, billable=True).of_day(day)
    )
    zones = [ZoneInfo(name) for name in screens["timezone"].unique().to_pylist()]
    if pc.any(screens["audience_varies"]).as_py():
        offsets = [
            dict(zip(_OFFSETS.names, (zone.key, *part), strict=True))
            for zone in zones
            for part in steady_offsets(zone, *bounds)
        ]
        audiences = query("audiences", offsets=pa.Table.from_pylist(offsets, _OFFSETS))
    else:
        audiences = screens.select(["screen_id", "audience"])
        audiences = audiences.add_column(1, "from_ms", pa.repeat(bounds[0], len(screens)))
    return DayTerms(
        start_ms=bounds[0],
        orders=query("orders"),
        items=items,
        bookings=query("bookings"),
        creatives=query("creatives") if pc.any(items["has_creatives"]).as_py() else _CREATIVES.empty_table(),
        screens=screens.drop_columns(["audience", "audience_varies"]),
        dayparts=daypart_times(items, zones, bounds),
        audiences=audiences,
    )


def daypart_times(items: pa.Table, zones: list[ZoneInfo], bounds: tuple[int, int]) -> pa.Table:
    """The `dayparts` of some `items`, in some zones and within a day's bounds."""
    rows = []
    for row in items.group_by(["daypart", *Daypart._fields]).aggregate([]).to_pylist():
        if number := row.pop("daypart"):
            for zone in zones:
                times = Daypart(**row).intervals(zone, *bounds)
                starts, ends = [start for start, _ in times], [end for _, end in times]
                rows.append({"daypart": number, "timezone": zone.key, "starts_ms": starts, "ends_ms": ends})
    return pa.Table.from_pylist(rows, _DAYPARTS)
