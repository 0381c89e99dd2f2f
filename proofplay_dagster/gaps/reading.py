"""The gaps of some days as they stand now: set against opening hours, the present and our own outages."""

from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain
from string import Template

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.catalog import places as narrowing
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import intervals
from proofplay_dagster.gaps.entries import NO_DAY, NO_END_MS, day_number
from proofplay_dagster.gaps.joining import IDLE_MS
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.gaps.mapping import DUE_MS
from proofplay_dagster.gaps.timelines import Numbers, edges, overlaps, spread
from proofplay_dagster.pipeline import voids
from proofplay_dagster.pipeline.parsing.lines import changes
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.phrases import grouped, moment, phrase
from proofplay_dagster.warehouse.client import Warehouse

SQL = voids.filled(statements(__file__), is_voided=voids.is_voided(voids.LOADED))

MAX_SCREEN_DAYS = 6_000_000  # A year of 15,000 screens.
MAX_NAMED_SCREENS = 200  # More ids might pass a server's limit on a bound value, so read every screen.
STALL_MS = 1_800_000  # The map is refreshed every 10 minutes. This far behind, the fault is ours.

_SLIVER_MS = 60_000  # A shorter gap, as between a shutdown and closing time, is not listed.


@dataclass(frozen=True)
class GapMap:
    """`screen` is a row of `screens`, and `gap` a row of `gaps`."""

    period: tuple[date, date]  # The first and last day.
    version: int  # Of the catalogue.
    heard_through: datetime | None  # Every upload received before this is in the map.
    is_stalled: bool
    screens: pd.DataFrame  # screen_id, venue, city, listed: the catalogue's, and any other in the map.
    opening: pd.DataFrame  # screen, day, start_ms, end_ms: the open times, in order.
    # screen, kind, start_ms, end_ms, lines (0 if unknown), since_ms, is_ongoing, open_ms. In order.
    gaps: pd.DataFrame
    # gap, screen, day, start_ms, end_ms: the gaps' open times within the days. No two overlap.
    pieces: pd.DataFrame
    known_until_ms: Numbers  # For each screen, the end of its lines or, if later, of those that are due.

    @property
    def stalls(self) -> "pd.Index[int]":
        """The gaps that are only time whose uploads have not reached the map."""
        return self.gaps.index[self.gaps["is_ongoing"] & (self.gaps["kind"] == "pipeline")]

    def pieces_of(self, gaps: pd.DataFrame) -> pd.DataFrame:
        return self.pieces[self.pieces["gap"].isin(gaps.index)]

    def silences(self, least_ms: int) -> pd.DataFrame:
        """The gaps after each screen's last line, where they add up to at least so much open time.

        A screen that is switched off at closing time always has its last few minutes still to send.
        """
        gaps = self.gaps[self.gaps["is_ongoing"] & (self.gaps["kind"] == "silent")]
        return gaps[gaps.groupby("screen")["open_ms"].transform("sum") >= least_ms]

    def placed(self, times: pd.DataFrame) -> pd.DataFrame:
        """The rows whose `screen_id` is among the screens, each with its `screen`, in order."""
        times = times.assign(screen=_place(times["screen_id"], self.screens))
        return times[times["screen"] >= 0].sort_values(["screen", "start_ms"])

    def outside(self, times: pd.DataFrame) -> pd.DataFrame:
        """All of the screens' time but for some disjoint times, which name their `screen_id`."""
        times, every = self.placed(times), np.arange(len(self.screens))
        starts = np.sort(np.concatenate([every << 42, edges(times, "end_ms")]))
        ends = np.sort(np.concatenate([every << 42 | NO_END_MS, edges(times, "start_ms")]))
        return pd.DataFrame(
            {"screen": starts >> 42, "start_ms": starts & NO_END_MS, "end_ms": ends & NO_END_MS}
        )


def read(warehouse: Warehouse, first: date, last: date, places: Places = ANYWHERE) -> GapMap:
    """A gap of missing lines comes whole. Any other is cut to the days, and to each stretch of open time."""
    zone, now_ms, version = warehouse.zone, days.now_ms(), terms.current_version(warehouse)
    places.check(warehouse, version)
    period = (days.start_ms(first, zone), days.end_ms(last, zone))
    first_day = warehouse.home.settings.first_day
    stored = warehouse.query(
        SQL["stored"],
        kinds=[*KINDS, "long"],
        first_day=day_number(first) - 1,
        no_day=NO_DAY,
        start_ms=period[0],
        end_ms=period[1],
        screens=list(places.screens),
    ).to_pandas()
    heard_ms = max(stored.loc[stored["kind"] == "mark", "end_ms"], default=0)
    outages = stored.loc[stored["kind"] == "outage"]
    if not (long := stored.loc[stored["kind"] == "long"]).empty:
        stored = pd.concat([stored, _frozen(warehouse, version, long)], ignore_index=True)
    stored = stored[stored["kind"].isin(KINDS)]

    screens = _screens(warehouse, version, (first, last), stored, places)
    its_days = days.between(max(first, first_day), min(last, days.instant(now_ms, zone).date()))
    if len(its_days) * len(screens) > MAX_SCREEN_DAYS:
        raise ProofplayError(
            phrase(
                "%(days)s days of %(screens)s screens are over %(most)s screen-days. "
                "Ask for fewer days, or name a venue or a city.",
                days=grouped(len(its_days)),
                screens=grouped(len(screens)),
                most=grouped(MAX_SCREEN_DAYS),
            )
        )
    opening = _opening(warehouse, version, its_days, screens, places)
    is_stalled = now_ms - heard_ms > STALL_MS
    gaps = _with_unheard(stored, screens)
    last_lines, known_until_ms = gaps[gaps["end_ms"] == NO_END_MS], np.full(len(screens), heard_ms - DUE_MS)
    np.maximum.at(known_until_ms, last_lines["screen"].to_numpy(), last_lines["start_ms"].to_numpy())
    gaps = _up_to_now(gaps, heard_ms - DUE_MS, now_ms if is_stalled else 0)
    gaps["start_ms"] = np.minimum(gaps["start_ms"].clip(lower=days.start_ms(first_day, zone)), gaps["end_ms"])
    began_ms = {day: days.start_ms(day, zone) if day else 0 for day in screens["began_on"].unique()}
    began = screens.pop("began_on").map(began_ms).to_numpy(np.int64)
    gaps["since_ms"] = np.maximum(gaps["start_ms"], began[gaps["screen"].to_numpy()])
    for outage in intervals.union(zip(outages["start_ms"], outages["end_ms"], strict=True)):
        gaps = _blame_outage(gaps, *outage)
    gaps = gaps[
        (gaps["start_ms"] < period[1]) & ((gaps["end_ms"] > period[0]) | (gaps["start_ms"] == period[0]))
    ]
    gaps = _in_open_time(gaps, opening, period)
    pieces = _pieces(gaps, opening)
    open_ms = np.bincount(pieces["gap"], pieces["end_ms"] - pieces["start_ms"], len(gaps))
    gaps["open_ms"] = open_ms.astype(np.int64)
    heard_through = days.instant(heard_ms, zone) if heard_ms else None
    return GapMap(
        (first, last), version, heard_through, is_stalled, screens, opening, gaps, pieces, known_until_ms
    )


def _frozen(warehouse: Warehouse, version: int, long: pd.DataFrame) -> pd.DataFrame:
    """As `dark` gaps, the time for which long airings stayed on screen after their spots had ended."""
    tables = {"long": pa.Table.from_pandas(long[["screen_id", "start_ms"]], preserve_index=False)}
    frozen: pd.DataFrame = warehouse.query(
        SQL["frozen"],
        tables=tables,
        version=version,
        zone=warehouse.zone.key,
        idle_ms=IDLE_MS,
        no_end=NO_END_MS,
    ).to_pandas()
    return frozen


def _screens(
    warehouse: Warehouse, version: int, period: tuple[date, date], stored: pd.DataFrame, places: Places
) -> pd.DataFrame:
    def listed(where: Places) -> pd.DataFrame:
        sql = Template(SQL["screens"]).substitute(places=narrowing.CONDITION)
        rows = warehouse.query(sql, version=version, first=period[0], last=period[1], **where.values())
        return pd.DataFrame(rows.to_pandas()).assign(listed=True)

    screens, narrowed = listed(places), [names for names in (places.venues, places.cities) if names]
    if all("" in names for names in narrowed):  # A screen that the catalogue lacks has no venue and no city.
        catalogued = listed(Places(places.screens)) if narrowed else screens
        others = stored["screen_id"][_place(stored["screen_id"], catalogued) < 0].unique()
        unlisted = pd.DataFrame(
            {"screen_id": others, "venue": "", "city": "", "listed": False, "began_on": None}
        )
        screens = pd.concat([screens, unlisted])
    return screens.sort_values("screen_id", ignore_index=True)


def _place(ids: "pd.Series[str] | pa.Array", screens: pd.DataFrame) -> Numbers:
    """Each screen's row, or -1."""
    rows = pc.index_in(pa.array(ids, pa.large_string()), pa.array(screens["screen_id"], pa.large_string()))
    return np.asarray(rows.fill_null(-1), np.int64)


def _opening(
    warehouse: Warehouse, version: int, its_days: list[date], screens: pd.DataFrame, places: Places
) -> pd.DataFrame:
    if not its_days:
        return pd.DataFrame(np.empty((0, 4), np.int64), columns=["screen", "day", "start_ms", "end_ms"])
    openings = terms.openings(warehouse, its_days[0], its_days[-1], version, places.screens)
    by_group = [
        [(day_number(day), *interval) for day, hours in group.items() for interval in hours]
        for group in openings.intervals
    ]
    counts = np.array(list(map(len, by_group)), np.int64)
    first_days = np.array([min(group).toordinal() for group in openings.intervals], np.int64)
    screen = _place(openings.screen_ids.flatten(), screens)
    screen, group = screen[screen >= 0], openings.screen_ids.value_parent_indices().to_numpy()[screen >= 0]
    order = np.lexsort((first_days[group], screen))  # A screen whose terms change is in several groups.
    rows, at = spread((np.cumsum(counts) - counts)[group[order]], counts[group[order]])
    day, start, end = np.array(list(chain.from_iterable(by_group)), np.int64).reshape(-1, 3).T
    columns = {"day": day[at], "start_ms": start[at], "end_ms": end[at]}
    return pd.DataFrame({"screen": screen[order][rows], **columns}, copy=False)


def _with_unheard(stored: pd.DataFrame, screens: pd.DataFrame) -> pd.DataFrame:
    """The gaps of the screens, with one for each that has never sent a line."""
    gaps = stored.drop(columns="screen_id").assign(screen=_place(stored["screen_id"], screens))
    unheard = pd.DataFrame(0, np.setdiff1d(np.arange(len(screens)), gaps["screen"]), gaps.columns)
    unheard = unheard.assign(screen=unheard.index, kind="silent", end_ms=NO_END_MS).astype(gaps.dtypes)
    return pd.concat([gaps[gaps["screen"] >= 0], unheard], ignore_index=True)


def _up_to_now(gaps: pd.DataFrame, due_ms: int, stalled_until_ms: int) -> pd.DataFrame:
    """A silence lasts as far as lines are due. In a stall, the time beyond that is the pipeline's."""
    gaps = gaps.assign(is_ongoing=gaps["end_ms"] == NO_END_MS)
    unending = gaps[gaps["is_ongoing"]]
    stall = unending.assign(
        kind="pipeline", start_ms=unending["start_ms"].clip(lower=due_ms), end_ms=stalled_until_ms
    )
    cut = pd.concat([unending.assign(end_ms=due_ms), stall])
    return pd.concat([gaps[~gaps["is_ongoing"]], cut[cut["start_ms"] < cut["end_ms"]]], ignore_index=True)


def _blame_outage(gaps: pd.DataFrame, start_ms: int, end_ms: int) -> pd.DataFrame:
    """Call `pipeline` the gaps that the loss of the uploads received between two instants may explain."""
    came, next_came = gaps["received_ms"], gaps["last_received_ms"]
    is_ours = (
        gaps["kind"].isin(["lost", "lost_start"])
        & (came < next_came)
        & (came <= end_ms)
        & (next_came > start_ms)
    )
    gaps = gaps.assign(kind=gaps["kind"].mask(is_ours, "pipeline"))
    start_ms -= DUE_MS
    is_unproven = gaps["kind"].isin(["silent", "power_cut"]) | gaps["shut_down"]
    is_hit = is_unproven & (gaps["start_ms"] < end_ms) & (gaps["end_ms"] > start_ms)
    hit = gaps[is_hit]
    inside = {edge: hit[edge].clip(start_ms, end_ms) for edge in ("start_ms", "end_ms")}
    parts = pd.concat(
        [
            hit.assign(end_ms=inside["start_ms"], is_ongoing=False),
            hit.assign(kind="pipeline", is_ongoing=False, **inside),
            hit.assign(start_ms=inside["end_ms"]),
        ]
    )
    return pd.concat([gaps[~is_hit], parts[parts["start_ms"] < parts["end_ms"]]], ignore_index=True)


def _in_open_time(gaps: pd.DataFrame, opening: pd.DataFrame, period: tuple[int, int]) -> pd.DataFrame:
    is_whole = (gaps["lines"] > 0) | (gaps["kind"] == "power_cut")
    start, end = edges(opening, "start_ms"), edges(opening, "end_ms")
    begins = start != np.roll(end, 1)  # Else it goes on over midnight.
    stretches = opening[begins].assign(end_ms=opening["end_ms"].to_numpy()[np.roll(begins, -1)])
    rows, _, start, end = overlaps(gaps[~is_whole], stretches)
    cut = gaps[~is_whole].take(rows).assign(start_ms=start, end_ms=end)
    goes_on = (start == period[0]) | (end == period[1])
    cut = cut[goes_on | (end - start >= np.where(cut["kind"] == "dark", IDLE_MS, _SLIVER_MS))]
    gaps = pd.concat([gaps[is_whole], cut])
    order = np.lexsort((pd.Index(KINDS).get_indexer(pd.Index(gaps["kind"])), edges(gaps, "start_ms")))
    columns = ["screen", "kind", "start_ms", "end_ms", "lines", "since_ms", "is_ongoing"]
    return gaps[columns].take(order).reset_index(drop=True)


def _pieces(gaps: pd.DataFrame, opening: pd.DataFrame) -> pd.DataFrame:
    """Gaps can share time, as when a hole's lines are partly lost and partly held. It counts once."""
    screen = gaps["screen"].to_numpy()
    taken_ms = np.roll(np.maximum.accumulate(edges(gaps, "end_ms")), 1) & NO_END_MS
    taken_ms[changes(screen)] = 0
    unshared = gaps.assign(start_ms=np.maximum(gaps["start_ms"], taken_ms))
    rows, open_rows, start, end = overlaps(unshared, opening)
    day = opening["day"].to_numpy()[open_rows]
    return pd.DataFrame({"gap": rows, "screen": screen[rows], "day": day, "start_ms": start, "end_ms": end})


def stall_notes(gap_map: GapMap) -> list[str]:
    if gap_map.heard_through and gap_map.stalls.empty:
        return []
    heard_through = gap_map.heard_through
    since = phrase("after %(moment)s", moment=moment(heard_through)) if heard_through else phrase("yet")
    return [
        phrase(
            "No upload has reached the gap map %(since)s, so that time is put down to the `pipeline`, "
            "with no estimate. See `proofplay status`, or run `proofplay sync`.",
            since=since,
        )
    ]
