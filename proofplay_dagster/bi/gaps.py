"""The rows of the view `gaps`: those of each month's gap report, cut at midnight."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import partial
from string import Template

import numpy as np
import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.bi import marks, views
from proofplay_dagster.bi.marks import State
from proofplay_dagster.gaps import reading
from proofplay_dagster.gaps.entries import NO_DAY, day_number
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.gaps.reading import GapMap
from proofplay_dagster.gaps.timelines import spread
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.months import Month

SQL = statements(__file__)


def refresh(warehouse: Warehouse, period: Sequence[date], tell: Callable[[str], None]) -> int:
    """Whole months, so that a day's rows do not depend on which other days were asked for."""
    whole = [day for month in _months(period) for day in _days(month)]
    return marks.rebuild(warehouse, "gaps", whole, _inputs, partial(_write, tell=tell))


def _months(period: Sequence[date]) -> list[Month]:
    return [Month(first_day) for first_day in sorted({day.replace(day=1) for day in period})]


def _days(month: Month) -> list[date]:
    return days.between(month.first_day, month.last_day)


def _inputs(warehouse: Warehouse, state: State, period: Sequence[date]) -> dict[date, str]:
    """The map's entries that touch the month and, until the map is well past its end, the time."""
    inputs: dict[date, str] = {}
    for month in _months(period):
        bounds = days.bounds(month.first_day, month.last_day, warehouse.zone)
        row = warehouse.row(
            Template(SQL["inputs"]).substitute(stored=reading.SQL["stored"]),
            kinds=[*KINDS, "long"],
            first_day=day_number(month.first_day) - 1,
            no_day=NO_DAY,
            screens=[],
            **bounds,
        )
        is_past = row["heard_ms"] > bounds["end_ms"] + days.DAY_MS
        clock = None if is_past else (row["heard_ms"], state.asked_ms // marks.TICK_MS)
        first_day = warehouse.home.settings.first_day
        inputs |= dict.fromkeys(
            _days(month), views.fingerprint(row["entries"], state.version, first_day, clock)
        )
    return inputs


def _write(
    warehouse: Warehouse, state: State, period: Sequence[date], tell: Callable[[str], None]
) -> Iterator[tuple[int, Sequence[date]]]:
    for month in _months(period):
        rows, build = _by_day(warehouse, reading.read(warehouse, month.first_day, month.last_day)), 0
        if rows.num_rows:
            tell(f"Listing the gaps of {month}.")
            build = marks.new_build()
            sql = views.named(warehouse, SQL["write"])
            warehouse.execute(sql, tables={"by_day": rows}, build=build, version=state.version)
        yield build, _days(month)


def _by_day(warehouse: Warehouse, gap_map: GapMap) -> pa.Table:
    """A row for each day of each gap. Its missing lines are on the day on which it starts."""
    first, last = gap_map.period
    midnights = np.array(
        [
            *(days.start_ms(day, warehouse.zone) for day in days.between(first, last)),
            days.end_ms(last, warehouse.zone),
        ]
    )
    gaps, pieces, count = gap_map.gaps, gap_map.pieces, len(midnights) - 1
    start, end = (gaps[edge].to_numpy(np.int64) for edge in ("start_ms", "end_ms"))
    first_day, last_day = (
        (midnights.searchsorted(ms, "right") - 1).clip(0, count - 1)
        for ms in (start, np.maximum(start, end - 1))
    )
    gap, day = spread(first_day, last_day - first_day + 1)
    piece_keys = pieces["gap"].to_numpy() * count + pieces["day"].to_numpy() - day_number(first)
    open_ms = np.bincount(
        (gap * count + day).searchsorted(piece_keys), pieces["end_ms"] - pieces["start_ms"], len(gap)
    )
    return pa.table(
        {
            "day": pa.array((day + day_number(first)).astype(np.int32), pa.date32()),
            "screen_id": pa.array(gap_map.screens["screen_id"], pa.string()).take(
                gaps["screen"].to_numpy(np.int64)[gap]
            ),
            "kind": pa.array(gaps["kind"], pa.string()).take(gap),
            "start_ms": np.maximum(start[gap], midnights[day]),
            "end_ms": np.minimum(end[gap], midnights[day + 1]),
            "open_ms": open_ms.astype(np.int64),
            "lines": gaps["lines"].to_numpy(np.int64)[gap] * (start[gap] >= midnights[day]),
        }
    )
