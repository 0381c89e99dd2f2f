"""One order's airings, counted by verdict. Nothing here returns anything of another order."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from string import Template
from typing import Any

from proofplay_dagster import days
from proofplay_dagster.billing import delivery
from proofplay_dagster.catalog.places import ANYWHERE, CONDITION, Places
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER
from proofplay_dagster.pipeline import verdicts
from proofplay_dagster.reports import recounts
from proofplay_dagster.reports.recounts import Recounts
from proofplay_dagster.reports.report import summed
from proofplay_dagster.rows import Row
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.pricing import Delivery

SQL = statements(__file__)

UNBILLED = tuple(reason for reason in verdicts.REASONS if reason not in ("billable", "house", "voided"))
COUNTS = ("plays", "billable", *UNBILLED)

_DELIVERY = Template(SQL["delivery"]).substitute(aired=SQL["aired"], places=CONDITION)
_DELIVERY_AND_BOOKINGS = f"{_DELIVERY} UNION ALL {Template(SQL['booked']).substitute(places=CONDITION)}"
_SCREENS = "uniqExactIf(screen_id, NOT is_booked) AS screens"

# What to group by, and the columns that come with it. A booked place has a row even if nothing aired there.
_BY_PLACE = {
    "screen": ("screen_id", "screen_id, argMax(a.venue, day) AS venue, argMax(a.city, day) AS city"),
    "venue": ("venue, city", f"venue, city, max(a.address) AS address, {_SCREENS}"),
    "venue_type": ("venue_type", f"venue_type, {_SCREENS}"),
    "city": ("city", f"city, {_SCREENS}"),
}
_BY_OTHER = {"day": "day", "item": "item", "content": "content_id"}


@dataclass(frozen=True)
class Selection:
    """An order's airings on some days and in some places, which are those of `version` of the catalogue."""

    order_id: str
    first: date
    last: date
    version: int
    places: Places = ANYWHERE
    recounts: Recounts = field(default_factory=Recounts)

    def arguments(self) -> dict[str, Any]:
        period = {"first": self.first, "last": self.last, "version": self.version}
        return {"order_id": self.order_id, **period, **self.places.values(), **self.recounts.arguments()}


def count(warehouse: Warehouse, selection: Selection, by: str) -> list[Row]:
    """A row for each `day`, `item`, `content`, `screen`, `venue`, `venue_type`, `city`, `window` or `hour`.

    Each has the `COUNTS` and `airtime`. All but windows and hours have the billable plays' `impressions`.
    """
    if by in ("window", "hour"):
        rows = _windows(warehouse, selection)
        rows = _by_hour(rows) if by == "hour" else rows
    else:
        if by in _BY_PLACE:
            sql = _totals(
                _DELIVERY_AND_BOOKINGS, *_BY_PLACE[by], SQL["impressions"], is_booked="max(is_booked)"
            )
        else:
            airings = _DELIVERY if selection.places else SQL["aired"]
            sql = _totals(airings, _BY_OTHER[by], _BY_OTHER[by], SQL["impressions"])
        rows = warehouse.rows(sql, **selection.arguments())
    for row in rows:
        row["airtime"] = timedelta(milliseconds=row.pop("airtime_ms"))
    return rows


def billable(warehouse: Warehouse, selection: Selection, through: date) -> list[Delivery]:
    """The order's deliveries on all screens, from the start of its flight, as pricing needs them."""
    whole = replace(selection, first=BEGINNING, last=through, places=ANYWHERE)
    rows = warehouse.rows(Template(SQL["billable"]).substitute(aired=SQL["aired"]), **whole.arguments())
    return delivery.by_order(rows).get(selection.order_id, [])


def _totals(airings: str, keys: str, columns: str, *more: str, is_booked: str = "false") -> str:
    counts = [f"sumIf(a.plays, reason = {verdicts.REASONS.index(name)}) AS {name}" for name in COUNTS[1:]]
    return Template(SQL["totals"]).substitute(
        keys=keys, columns=columns, counts=", ".join([*counts, *more]), airings=airings, is_booked=is_booked
    )


def _windows(warehouse: Warehouse, selection: Selection) -> list[Row]:
    if selection.places:
        sql = Template(SQL["screens_by_day"]).substitute(delivery=_DELIVERY)
        screens = {row["day"]: row["screen_ids"] for row in warehouse.rows(sql, **selection.arguments())}
        windows = recounts.windows_on_screens(warehouse, selection.order_id, screens)
        # An empty period leaves the summaries out, and only the recounted rows in.
        selection = replace(
            selection, first=FOREVER, last=BEGINNING, recounts=Recounts(rows={"windows": windows})
        )
    rows = warehouse.rows(_totals(SQL["windows"], "window_ms", "window_ms"), **selection.arguments())
    return [{"window": days.instant(row.pop("window_ms"), warehouse.zone), **row} for row in rows]


def _by_hour(windows: list[Row]) -> list[Row]:
    hours = defaultdict(list)
    for row in windows:
        hours[row["window"].hour].append(row)
    return [{"hour": hour, **summed(hours[hour], (*COUNTS, "airtime_ms"))} for hour in sorted(hours)]
