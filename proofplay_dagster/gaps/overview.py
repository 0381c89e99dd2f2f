"""The whole network at a glance: screens by hours, and the screens that are silent now."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proofplay_dagster import days
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.days import today
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import reading, stakes
from proofplay_dagster.gaps.joining import IDLE_MS
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.gaps.reading import Numbers
from proofplay_dagster.warehouse.client import Warehouse

# What a cell of the heat map shows. `closed` is also what has not come yet.
STATES = ("closed", "covered", *KINDS)

MAX_CELLS = 12_000_000  # A month of 15,000 screens by the hour.


@dataclass(frozen=True)
class HeatMap:
    """The arrays have a row for each of `screens`, and a column for each of `starts`."""

    heard_through: datetime | None
    is_stalled: bool
    screens: pd.DataFrame  # screen_id, venue, city, listed, in order of id.
    starts: list[datetime]
    states: NDArray[np.uint8]  # A place in `STATES`: of a cell's gaps, the kind that comes first there.
    gap_seconds: NDArray[np.int32]


@dataclass(frozen=True)
class SilentScreen:
    screen_id: str
    venue: str
    city: str
    since: datetime  # The end of its last line, or the network's first day.
    open_time: timedelta  # In the days asked about, as are the estimates.
    orders: tuple[str, ...]
    estimated_plays: int
    estimated_money: Decimal


def heat_map(
    warehouse: Warehouse, first: date, last: date, places: Places = ANYWHERE, cell_ms: int = days.HOUR_MS
) -> HeatMap:
    found = reading.read(warehouse, first, last, places)
    starts = range(days.start_ms(first, warehouse.zone), days.end_ms(last, warehouse.zone), cell_ms)
    shape = (len(found.screens), len(starts))
    if (size := shape[0] * shape[1]) > MAX_CELLS:
        raise ProofplayError(
            f"{size:,} cells are over {MAX_CELLS:,}. Ask for fewer days or screens, or for longer cells."
        )

    def cells(times: pd.DataFrame, until_ms: int = starts.stop) -> tuple[Numbers, Numbers, Numbers]:
        """For each cell that some times touch: their row, its place in the map, and the milliseconds."""
        start = times["start_ms"].to_numpy().clip(starts.start) - starts.start
        end = times["end_ms"].to_numpy().clip(max=until_ms) - starts.start
        counts = np.where(start < end, (end - 1) // cell_ms - start // cell_ms + 1, 0)
        rows, columns = reading.spread(start // cell_ms, counts)
        ms = np.minimum(end[rows], (columns + 1) * cell_ms) - np.maximum(start[rows], columns * cell_ms)
        return rows, times["screen"].to_numpy()[rows] * len(starts) + columns, ms

    states = np.zeros(size, np.uint8)
    states[cells(found.opening, days.now_ms())[1]] = STATES.index("covered")
    # A millisecond more, so that missing lines show even if they took no time.
    gaps = found.gaps.assign(end_ms=np.maximum(found.gaps["end_ms"], found.gaps["start_ms"] + 1))
    is_shown_whole = (gaps["open_ms"] == 0) & (gaps["lines"] > 0)
    pieces = found.pieces.assign(kind=gaps["kind"].take(found.pieces["gap"].to_numpy()).array)
    shown = pd.concat([pieces, gaps[is_shown_whole]], join="inner")
    rows, touched, ms = cells(shown)
    state = pd.Index(STATES).get_indexer(pd.Index(shown["kind"]))[rows]
    for number in reversed(range(2, len(STATES))):
        states[touched[state == number]] = number
    seconds = np.ceil(np.bincount(touched, ms, size).clip(max=cell_ms) / 1000).astype(np.int32)
    instants = [days.instant(ms, warehouse.zone) for ms in starts]
    return HeatMap(
        found.heard_through,
        found.is_stalled,
        found.screens,
        instants,
        states.reshape(shape),
        seconds.reshape(shape),
    )


def silent_screens(
    warehouse: Warehouse, first: date | None = None, places: Places = ANYWHERE
) -> list[SilentScreen]:
    """Those still not heard from after some open time since `first`, or yesterday. The dearest come first."""
    last = today(warehouse.zone)
    found = reading.read(warehouse, first or last - timedelta(days=1), last, places)
    gaps = found.gaps[found.gaps["is_ongoing"] & (found.gaps["kind"] == "silent")]
    # One that is switched off at closing time always has its last few minutes still to send.
    silent = gaps.groupby("screen").agg(since_ms=("since_ms", "min"), open_ms=("open_ms", "sum"))
    silent = silent[silent["open_ms"] >= 2 * IDLE_MS].join(found.screens)
    pieces = found.pieces[found.pieces["gap"].isin(gaps.index) & found.pieces["screen"].isin(silent.index)]
    at_stake = stakes.of(warehouse, found, pieces, by="screen")
    rows = [
        SilentScreen(
            row["screen_id"],
            row["venue"],
            row["city"],
            days.instant(row["since_ms"], warehouse.zone),
            timedelta(milliseconds=row["open_ms"]),
            (stake := at_stake.get(row["screen"], stakes.NOTHING)).orders,
            round(stake.plays),
            stake.money,
        )
        for row in silent.reset_index(names="screen").to_dict("records")
    ]
    return sorted(rows, key=lambda row: (-row.estimated_money, -row.open_time))
