"""One order's airings, counted by verdict. Nothing here returns anything of another order."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from string import Template
from typing import Any

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import recount
from proofplay_dagster.catalog.places import ANYWHERE, CONDITION, Places
from proofplay_dagster.pipeline import verdicts
from proofplay_dagster.reports.report import summed
from proofplay_dagster.rows import Row
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

UNBILLED = tuple(reason for reason in verdicts.REASONS if reason not in ("billable", "house"))
COUNTS = ("plays", "billable", *UNBILLED)

_DELIVERY = Template(SQL["delivery"]).substitute(places=CONDITION)

# What to group by, and the columns that come with it.
_GROUPS = {
    "day": ("day", "day"),
    "screen": ("screen_id", "screen_id, argMax(a.venue, day) AS venue, argMax(a.city, day) AS city"),
    "venue": ("venue, city", "venue, city, uniqExact(screen_id) AS screens"),
    "city": ("city", "city, uniqExact(screen_id) AS screens"),
    "content": ("content_id", "toString(a.content_id) AS content_id"),
    "window": ("window_ms", "window_ms"),
}


@dataclass(frozen=True)
class Selection:
    """An order's airings on some days, in some places."""

    order_id: str
    first: date
    last: date
    places: Places = ANYWHERE

    def values(self) -> dict[str, Any]:
        return {"order_id": self.order_id, "first": self.first, "last": self.last, **self.places.values()}


def count(warehouse: Warehouse, selection: Selection, by: str, version: int) -> list[Row]:
    """A row for each `day`, `screen`, `venue`, `city`, `content` or `window` with airings, in order.

    Each has the `COUNTS` and `airtime`, and all but a window have the billable plays' `impressions`.
    Screens are where `version` of the catalogue has them.
    """
    if by != "window":
        rows = warehouse.rows(
            _totals(_DELIVERY, by, SQL["impressions"]), version=version, **selection.values()
        )
    else:
        if selection.places:
            rows = _windows_from_plays(warehouse, selection, version)
        else:
            rows = warehouse.rows(_totals(SQL["windows"], by), **selection.values())
        rows = [{"window": days.instant(row.pop("window_ms"), warehouse.zone), **row} for row in rows]
    for row in rows:
        row["airtime"] = timedelta(milliseconds=row.pop("airtime_ms"))
    return rows


def _totals(airings: str, by: str, *more: str) -> str:
    keys, columns = _GROUPS[by]
    counts = [f"sumIf(a.plays, reason = {verdicts.REASONS.index(name)}) AS {name}" for name in COUNTS[1:]]
    return Template(SQL["totals"]).substitute(
        keys=keys, columns=columns, counts=", ".join([*counts, *more]), airings=airings
    )


def _windows_from_plays(warehouse: Warehouse, selection: Selection, version: int) -> list[Row]:
    """No summary has order, screen and window together. So each day is judged as of its watermark."""
    screens_by_day = Template(SQL["screens_by_day"]).substitute(delivery=_DELIVERY)
    windows = defaultdict(list)
    for aired in warehouse.rows(screens_by_day, version=version, **selection.values()):
        day, batch, rules = aired["day"], aired["batch"], aired["rules"]
        sql = _totals(Template(SQL["judged_windows"]).substitute(judged=recount.judged(rules)), "window")
        screens = recount.screens(warehouse, day, batch, pa.table({"screen_id": aired["screen_ids"]}))
        for arguments in recount.queries(
            warehouse, day, batch, aired["catalog_version"], screens, [selection.order_id], rules
        ):
            for row in warehouse.rows(sql, **arguments):
                windows[row["window_ms"]].append(row)
    return [{"window_ms": ms, **summed(windows[ms], (*COUNTS, "airtime_ms"))} for ms in sorted(windows)]
