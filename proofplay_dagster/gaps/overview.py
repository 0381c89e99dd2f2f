"""The whole network at a glance: screens by hours, and the screens that are silent or dark now."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proofplay_dagster import days
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import entries, reading, stakes
from proofplay_dagster.gaps.joining import IDLE_MS
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.gaps.timelines import Numbers, spread
from proofplay_dagster.translation.phrases import grouped, phrase
from proofplay_dagster.warehouse.client import Warehouse

# What a cell of the heat map shows. `closed` is also what has not come yet.
# `unknown` is open time after a screen's last line, whose lines are not due yet.
STATES = ("closed", "covered", "unknown", *KINDS)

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
    has_kind: dict[str, NDArray[np.bool_]]  # Whether each screen has such a gap, even under another's colour.


@dataclass(frozen=True)
class SilentScreen:
    screen_id: str
    venue: str
    city: str
    since: datetime  # The end of its last line (if dark, of its last airing), or the day on which it began.
    open_time: timedelta  # In the days asked about, as are the estimates.
    orders: tuple[str, ...]
    estimated_plays: int
    estimated_money: Decimal


@dataclass(frozen=True)
class Silences:
    """The screens that were silent at `heard_through`, which is long ago if the map `is_stalled`."""

    heard_through: datetime | None
    is_stalled: bool
    screens: list[SilentScreen]  # The most money first.


def heat_map(
    gap_map: reading.GapMap, zone: ZoneInfo, cell_ms: int = days.HOUR_MS, on_top: str = ""
) -> HeatMap:
    """`on_top` is a kind of gap that hides every other in its cells."""
    first, last = gap_map.period
    starts = range(days.start_ms(first, zone), days.end_ms(last, zone), cell_ms)
    shape = (len(gap_map.screens), len(starts))
    if (size := shape[0] * shape[1]) > MAX_CELLS:
        raise ProofplayError(
            phrase(
                "%(size)s cells are over %(most)s. Ask for fewer days or screens, or for longer cells.",
                size=grouped(size),
                most=grouped(MAX_CELLS),
            )
        )

    def cells(times: pd.DataFrame, until_ms: int = starts.stop) -> tuple[Numbers, Numbers, Numbers]:
        """For each cell that some times touch: their row, its place in the map, and the milliseconds."""
        start = times["start_ms"].to_numpy().clip(starts.start) - starts.start
        end = times["end_ms"].to_numpy().clip(max=until_ms) - starts.start
        counts = np.where(start < end, (end - 1) // cell_ms - start // cell_ms + 1, 0)
        rows, columns = spread(start // cell_ms, counts)
        ms = np.minimum(end[rows], (columns + 1) * cell_ms) - np.maximum(start[rows], columns * cell_ms)
        return rows, times["screen"].to_numpy()[rows] * len(starts) + columns, ms

    states = np.zeros(size, np.uint8)
    states[cells(gap_map.opening, days.now_ms())[1]] = STATES.index("covered")
    known_until_ms = gap_map.known_until_ms[gap_map.opening["screen"].to_numpy()]
    is_recent = gap_map.opening["end_ms"].to_numpy() > known_until_ms
    unknown = gap_map.opening[is_recent]
    unknown = unknown.assign(start_ms=np.maximum(unknown["start_ms"], known_until_ms[is_recent]))
    states[cells(unknown, days.now_ms())[1]] = STATES.index("unknown")
    # A millisecond more, so that missing lines show even if they took no time.
    gaps = gap_map.gaps.assign(end_ms=np.maximum(gap_map.gaps["end_ms"], gap_map.gaps["start_ms"] + 1))
    is_shown_whole = (gaps["open_ms"] == 0) & (gaps["lines"] > 0)
    pieces = gap_map.pieces.assign(kind=gaps["kind"].take(gap_map.pieces["gap"].to_numpy()).array)
    shown = pd.concat([pieces, gaps[is_shown_whole]], join="inner")
    rows, touched, ms = cells(shown)
    state = pd.Index(STATES).get_indexer(pd.Index(shown["kind"]))[rows]
    for number in map(STATES.index, filter(None, (*reversed(KINDS), on_top))):
        states[touched[state == number]] = number
    seconds = np.ceil(np.bincount(touched, ms, size).clip(max=cell_ms) / 1000).astype(np.int32)
    instants = [days.instant(ms, zone) for ms in starts]
    return HeatMap(
        gap_map.heard_through,
        gap_map.is_stalled,
        gap_map.screens,
        instants,
        states.reshape(shape),
        seconds.reshape(shape),
        {kind: np.bincount(gaps["screen"][gaps["kind"] == kind], minlength=shape[0]) > 0 for kind in KINDS},
    )


def silent_screens(warehouse: Warehouse, first: date | None = None, places: Places = ANYWHERE) -> Silences:
    """The screens with open time since their last line, on the map's last two days or from `first`."""
    gap_map = _read_latest(warehouse, first, places)
    return _by_money(warehouse, gap_map, gap_map.silences(2 * IDLE_MS))


def dark_screens(warehouse: Warehouse, first: date | None = None, places: Places = ANYWHERE) -> Silences:
    """Likewise the screens that still send lines, such as heartbeats, but no airings."""
    gap_map = _read_latest(warehouse, first, places)
    gaps = gap_map.gaps
    dark_since_ms = gap_map.screens["screen_id"].map(entries.dark_since(warehouse))
    is_dark_now = (gaps["kind"] == "dark") & (gaps["since_ms"] >= gaps["screen"].map(dark_since_ms))
    is_silent = gaps["screen"].isin(gap_map.silences(2 * IDLE_MS)["screen"])
    return _by_money(warehouse, gap_map, gaps[is_dark_now & ~is_silent])


def _read_latest(warehouse: Warehouse, first: date | None, places: Places) -> reading.GapMap:
    heard_ms = entries.load_watermark(warehouse).heard_ms
    last = days.instant(heard_ms or days.now_ms(), warehouse.zone).date()
    return reading.read(warehouse, first or last - timedelta(days=1), last, places)


def _by_money(warehouse: Warehouse, gap_map: reading.GapMap, gaps: pd.DataFrame) -> Silences:
    at_stake = stakes.totals(warehouse, gap_map, gap_map.pieces_of(gaps)).join(gaps["screen"])
    orders = defaultdict(set)
    for screen, order_ids in zip(at_stake["screen"], at_stake["orders"].tolist(), strict=True):
        orders[screen].update(order_ids)
    silent = gaps.groupby("screen").agg(since_ms=("since_ms", "min"), open_ms=("open_ms", "sum"))
    silent = silent.join(
        at_stake.groupby("screen")[["plays", "cents"]].sum().reindex(silent.index, fill_value=0)
    )
    silent = silent.join(gap_map.screens).sort_values(["cents", "open_ms"], ascending=False, kind="stable")
    screens = [
        SilentScreen(
            row["screen_id"],
            row["venue"],
            row["city"],
            days.instant(row["since_ms"], warehouse.zone),
            timedelta(milliseconds=row["open_ms"]),
            tuple(sorted(orders[row["screen"]])),
            row["plays"],
            stakes.money(row["cents"]),
        )
        for row in silent.reset_index(names="screen").to_dict("records")
    ]
    return Silences(gap_map.heard_through, gap_map.is_stalled, screens)
