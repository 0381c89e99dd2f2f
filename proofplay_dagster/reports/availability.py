"""What is still free to sell: the open time of days to come, less what orders still need."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from proofplay_dagster import days
from proofplay_dagster.billing import commitments, contracts
from proofplay_dagster.billing.commitments import MAX_DAYS, Commitments
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.booked_time import HOURS
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.reports import standing
from proofplay_dagster.reports.report import Report, percent, some
from proofplay_dagster.rows import Row
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.opening import WEEKDAYS

_BY_PLACE = {
    "screen": ["screen_id", "venue", "venue_type", "city"],
    "venue": ["venue", "city"],
    "venue_type": ["venue_type"],
    "city": ["city"],
    "package": ["package"],
    "tag": ["tag"],
}
_BY_TIME = {"day": ["day"], "hour": ["hour"], "hour_of_week": ["weekday", "hour"]}
_SECONDS = ["open_seconds", "committed_seconds"]


@dataclass(frozen=True)
class Outlook:
    """The open and the committed seconds of a period, from which each breakdown is quickly added up."""

    first: date
    last: date
    places: Places
    standing: standing.Standing
    by_screen: pd.DataFrame
    by_hour: pd.DataFrame
    notes: list[str]


def report(
    warehouse: Warehouse, first: date, last: date, by: str = "screen", places: Places = ANYWHERE
) -> Report:
    """By `screen`, `venue`, `venue_type`, `city`, `package` (or `tag`), `day`, `hour` or `hour_of_week`."""
    return broken_down(look_ahead(warehouse, first, last, places), by)


def look_ahead(warehouse: Warehouse, first: date, last: date, places: Places = ANYWHERE) -> Outlook:
    today = days.today(warehouse.zone)
    if last < today:
        raise ProofplayError(
            phrase("%(day)s has passed, so it has no time to sell. Occupancy shows past days.", day=last)
        )
    notes: list[str] = (
        [phrase("Days before today have no time to sell, and are left out.")] if first < today else []
    )
    first = max(first, today)
    if (last - first).days >= MAX_DAYS:
        raise ProofplayError(phrase("Availability covers up to %(days)s days at a time.", days=MAX_DAYS))
    version = terms.current_version(warehouse)
    with ThreadPoolExecutor(1) as thread:
        signed = thread.submit(contracts.load, warehouse, version)
        stands = standing.assess(warehouse, first, last)
        places.check(warehouse, version)
    needed = commitments.still_needed(warehouse, version, signed.result(), first, last, places)
    if needed.unplaced:
        names = some([f"{order_id}/{item}" for order_id, item in needed.unplaced])
        notes.append(phrase("These items need plays, but have no open time left: %(items)s.", items=names))
    screens, hours = _by_screen(needed, first, last), _by_hour(needed, first, last, warehouse)
    return Outlook(first, last, places, stands, screens, hours, notes)


def broken_down(outlook: Outlook, by: str) -> Report:
    first, last, screens, notes = outlook.first, outlook.last, outlook.by_screen, list(outlook.notes)
    if by in _BY_TIME:
        sums = outlook.by_hour.groupby(_BY_TIME[by])[_SECONDS].sum()
        sums = sums[sums["open_seconds"] > 0]
    else:
        listed = screens.assign(**{by: screens["tags"]}).explode(by) if by in ("package", "tag") else screens
        groups = listed.groupby(_BY_PLACE[by])
        sums = groups[_SECONDS].sum()
        if by != "screen":
            sums.insert(0, "screens", groups["screen_id"].nunique())
    rows = [_shown(row) for row in sums.reset_index().to_dict("records")]

    if not rows:
        notes.append(
            phrase(
                "The catalogue has no open screen to list from %(first)s to %(last)s.", first=first, last=last
            )
        )
    return Report(
        phrase("Availability, %(first)s to %(last)s", first=first, last=last),
        outlook.standing,
        rows,
        total=_shown(screens[_SECONDS].sum().to_dict()),
        facts=outlook.places.facts(),
        notes=notes,
    )


def _by_screen(needed: Commitments, first: date, last: date) -> pd.DataFrame:
    time = needed.time
    sums = np.zeros((len(time.group_of_kind), 2))
    for booked in needed.airtime(first, last):
        sums[:, 0] += booked.seconds[:, 0].sum(axis=1)[time.group_of_kind]
        sums[:, 1] += time.committed(booked)
    screens: pd.DataFrame = time.screens[time.screens["is_chosen"] & (time.screens["since"] <= last)]
    return screens.assign(**dict(zip(_SECONDS, sums[screens["kind"]].T, strict=True)))


def _by_hour(needed: Commitments, first: date, last: date, warehouse: Warehouse) -> pd.DataFrame:
    time, rows = needed.time, []
    chosen = np.bincount(time.screens["kind"], time.screens["is_chosen"])
    for booked in needed.airtime(first, last):
        rates = np.zeros(booked.seconds.shape[:2])
        np.add.at(rates, time.group_of_kind, booked.rates * chosen[:, None])
        open_seconds = np.bincount(time.group_of_kind, chosen) @ booked.seconds[:, 0]
        committed = np.einsum("gd,gdh->h", rates, booked.seconds)
        for hour in range(HOURS):
            start = days.instant(
                days.start_ms(booked.day, warehouse.zone) + hour * days.HOUR_MS, warehouse.zone
            )
            rows.append((booked.day, start.weekday(), start.hour, open_seconds[hour], committed[hour]))
    return pd.DataFrame(rows, columns=["day", "weekday", "hour", *_SECONDS])


def _shown(sums: Mapping[Any, Any]) -> Row:
    """Free time is negative where more has been sold than there is."""
    open_seconds, committed = (round(sums[name]) for name in _SECONDS)
    return {
        **sums,
        **({"weekday": WEEKDAYS[sums["weekday"]]} if "weekday" in sums else {}),
        "open_seconds": open_seconds,
        "committed_seconds": committed,
        "free_seconds": open_seconds - committed,
        "free_percent": percent(open_seconds - committed, open_seconds),
    }
