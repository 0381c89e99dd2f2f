"""Paid, house and empty time against opening hours.

In every row, open = paid + house + unbilled + empty - excess. Airings that overlap are counted apart,
and so are those outside the hours. `excess` is what still does not fit, as when two players show
house content on one screen. No percentage includes any of the three.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from string import Template
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.places import ANYWHERE, CONDITION, Places
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.summaries.rollups import builds, screen_days
from proofplay_dagster.pipeline.summaries.rollups.screen_days import SUMS, TIMES
from proofplay_dagster.reports import standing
from proofplay_dagster.reports.report import Report, percent, some, summed
from proofplay_dagster.rows import Row
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.language import N_
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.opening import WEEKDAYS

SQL = statements(__file__)

MAX_DAYS = 732

_DOUBLED_PERCENT = 2  # Of a screen's open time. Less is spots that ran past midnight or closing.

_OF_SCREENS = {
    "screen": ("screen_id", "venue", "venue_type", "city"),
    "venue": ("venue", "city"),
    "venue_type": ("venue_type",),
    "city": ("city",),
}
_OF_TIME = {"day": ("day",), "hour": ("hour",), "hour_of_week": ("weekday", "hour")}
_NAMES = {
    "screen": N_("screen"),
    "venue": N_("venue"),
    "venue_type": N_("venue type"),
    "city": N_("city"),
    "day": N_("day"),
    "hour": N_("hour"),
    "hour_of_week": N_("hour of week"),
}


def report(
    warehouse: Warehouse, first: date, last: date, by: str = "screen", places: Places = ANYWHERE
) -> Report:
    """By `screen`, `venue`, `venue_type`, `city`, `day`, `hour` or `hour_of_week`, in the network's zone.

    Time that has not come yet is not counted as open.
    """
    title = phrase(
        "Occupancy by %(by)s, %(first)s to %(last)s", by=phrase(_NAMES[by]), first=first, last=last
    )
    stands = standing.assess(warehouse, first, last)
    version = terms.current_version(warehouse)
    places.check(warehouse, version)
    if not warehouse.value(SQL["has_airings"], first=first, last=last):
        note = phrase("No screen has any airings from %(first)s to %(last)s.", first=first, last=last)
        return Report(title, stands, [], notes=[note])
    period = days.between(
        max(first, warehouse.home.settings.first_day), min(last, days.today(warehouse.zone))
    )
    if len(period) > MAX_DAYS:
        raise ProofplayError(
            phrase(
                "Occupancy covers up to %(most)s days at a time, not %(days)s.",
                most=MAX_DAYS,
                days=len(period),
            )
        )

    read = partial(_sums, warehouse, version, places, period)
    notes: list[str] = []
    if by in _OF_TIME:
        sums = _by_time(read, _OF_TIME[by], warehouse.zone)
    else:
        sums, notes = _by_place(read, _OF_SCREENS[by])
    if not sums:
        note = phrase(
            "The catalogue has no screen%(places)s from %(first)s to %(last)s.",
            places=places,
            first=first,
            last=last,
        )
        return Report(title, stands, [], notes=[note])
    return Report(
        title,
        stands,
        [_shown(row) for row in sums],
        total=_shown(summed(sums, SUMS)),
        facts=places.facts(),
        notes=notes,
        rare=("excess", "overlap", "outside_hours"),
    )


def _sums(
    warehouse: Warehouse, version: int, places: Places, period: list[date], keys: Sequence[str], hourly: bool
) -> Iterator[pa.Table]:
    """The `SUMS` in parts: by columns of the screen, or by `day` and, if `hourly`, the hour's `slot`."""
    if not period:
        return
    now_ms, compared = days.now_ms(), builds.compare(warehouse, period[0], period[-1], version)
    if hourly and not (places.screens or places.venues):
        ended = [
            each for each in compared if each.is_current and days.end_ms(each.day, warehouse.zone) <= now_ms
        ]
        yield screen_days.hours_of_cities(warehouse, ended, places.cities)
        period = sorted(set(period) - {each.day for each in ended})
    among, where = None, "true"
    if places:
        sql = Template(SQL["ever_chosen"]).substitute(places=CONDITION)
        among = frozenset(warehouse.query(sql, version=version, **places.values())["screen_id"].to_pylist())
        where = f"listed AND {CONDITION}"
    for source in screen_days.sources(warehouse, period, compared, version, among):
        sql = screen_days.sums_of(source.sql, keys, hourly, where)
        yield warehouse.query(sql, now_ms=now_ms, **source.arguments, **places.values())


def _by_time(sums: Callable[..., Iterator[pa.Table]], keys: Sequence[str], zone: ZoneInfo) -> list[Row]:
    groups = defaultdict(list)
    hourly = "hour" in keys
    for table in sums(["day", "slot"] if hourly else ["day"], hourly=hourly):
        for row in table.to_pylist():
            start = days.instant(days.start_ms(row["day"], zone) + row.get("slot", 0) * days.HOUR_MS, zone)
            labels: Row = {"day": row["day"], "weekday": start.weekday(), "hour": start.hour}
            groups[tuple(labels[key] for key in keys)].append(row)
    rows = [dict(zip(keys, group, strict=True)) | summed(groups[group], SUMS) for group in sorted(groups)]
    return [row | {"weekday": WEEKDAYS[row["weekday"]]} for row in rows] if "weekday" in keys else rows


def _by_place(sums: Callable[..., Iterator[pa.Table]], keys: Sequence[str]) -> tuple[list[Row], list[str]]:
    """The rows, and notes on them. A screen that moved has its days under each of its places."""
    place_keys = (*_OF_SCREENS["screen"], "listed")
    screens = None
    for more in sums(place_keys, hourly=False):
        screens = more if screens is None else _grouped(pa.concat_tables([screens, more]), place_keys)
    if screens is None:
        return [], []

    by_screen = _grouped(screens, ["screen_id"])
    silent = by_screen.filter((pc.field("plays") == 0) & (pc.field("open_ms") > 0))["screen_id"]
    doubled = by_screen.filter(
        (pc.field("excess_ms") + pc.field("overlap_ms")) * 100 > pc.field("open_ms") * _DOUBLED_PERCENT
    )["screen_id"]
    unknown = screens.filter(~pc.field("listed"))["screen_id"]
    notable = {
        N_("Open, with no airings at all: %(screens)s."): silent,
        N_(
            "More airtime than fits, as when two players share a screen (see overlap and excess): "
            "%(screens)s."
        ): doubled,
        N_("Not in the catalogue, so all their airtime is outside opening hours: %(screens)s."): unknown,
    }
    notes: list[str] = [
        phrase(text, screens=some(sorted(ids.to_pylist()))) for text, ids in notable.items() if len(ids)
    ]

    rows = _grouped(screens, list(dict.fromkeys([*keys, "screen_id"])))
    if "screen_id" not in keys:
        rows = rows.append_column("screens", pa.repeat(1, len(rows)))
        rows = rows.append_column("silent_screens", pc.is_in(rows["screen_id"], silent).cast(pa.int64()))
        rows = _grouped(rows, keys, ("screens", "silent_screens", *SUMS))
    return rows.sort_by([(key, "ascending") for key in keys]).to_pylist(), notes


def _grouped(table: pa.Table, keys: Sequence[str], sums: Sequence[str] = SUMS) -> pa.Table:
    grouped = table.group_by(list(keys)).aggregate([(name, "sum") for name in sums])
    return grouped.rename_columns([*keys, *sums]).cast(table.select([*keys, *sums]).schema)


def _shown(sums: Row) -> Row:
    return {
        **{name: value for name, value in sums.items() if name not in SUMS},
        "paid_percent": percent(sums["sold_ms"], sums["open_ms"]),
        "empty_percent": percent(sums["empty_ms"], sums["open_ms"]),
        **{name: timedelta(milliseconds=sums[f"{name}_ms"]) for name in TIMES},
        "plays": sums["plays"],
    }
