"""Joins one screen's runs into as few as will do, however many of its lines are bad.

A run with holes in its seq is called ragged, and its `lines` say how many seq it lacks. Only a screen
with very many holes has such runs. They keep the count of missing lines exact, but not each hole's time.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from proofplay_dagster.days import HOUR_MS
from proofplay_dagster.gaps import intervals
from proofplay_dagster.gaps.entries import MapEntry

IDLE_MS = 600_000  # A shorter pause between airings is no gap.

_MAX_RUNS_A_DAY = 32  # Of one boot. Past this, holes that are close together are joined.
_FIRST_SEQ = attrgetter("first_seq")
_BOOT_AND_SEQ = attrgetter("boot", "first_seq")


@dataclass
class Boot:
    """The runs of one boot of one player, in order of seq. Another player may use the same number."""

    runs: list[MapEntry]
    start_ms: int
    end_ms: int

    def takes(self, run: MapEntry) -> bool:
        """Add the run, unless its seq are taken or it comes too late for them."""
        place = bisect_left(self.runs, run.first_seq, key=_FIRST_SEQ)
        below = self.runs[place - 1].last_seq if place else 0
        if place and run.first_seq <= below:
            return False
        if place < len(self.runs):
            above = self.runs[place].first_seq
            fits_exactly = (run.first_seq, run.last_seq) == (below + 1, above - 1)  # A clock went back.
            if run.last_seq >= above or (run.start_ms > self.end_ms and not fits_exactly):
                return False
        self.runs.insert(place, run)
        self.end_ms = max(self.end_ms, run.end_ms)
        return True


def join(runs: Iterable[MapEntry]) -> list[MapEntry]:
    """One screen's runs of every kind, joined within each day."""
    groups = defaultdict(list)
    for run in runs:
        groups[run.kind, run.day].append(run)
    joined: list[MapEntry] = []
    for (kind, _), group in groups.items():
        if kind == "aired":
            joined += join_aired(group)
        elif kind == "numbered":
            joined += _join_numbered(group)
        elif kind == "long":
            joined += group
    ragged = [run for run in joined if run.lines and run.kind == "numbered"]
    for (kind, _), group in groups.items():
        if kind == "set_aside":
            joined += join_set_aside(group, ragged)
    return joined


def join_aired(runs: Iterable[MapEntry]) -> list[MapEntry]:
    """The result is in order of time."""
    joined: list[MapEntry] = []
    for run in sorted(runs):
        if joined and run.start_ms - (last := joined[-1]).end_ms < IDLE_MS:
            joined[-1] = last._replace(end_ms=max(last.end_ms, run.end_ms), lines=last.lines + run.lines)
        else:
            joined.append(run)
    return joined


def join_set_aside(runs: Iterable[MapEntry], ragged: Sequence[MapEntry] = ()) -> list[MapEntry]:
    """Join those that meet or that lie in one `ragged` numbered run. The result is by boot and seq."""
    ragged_seqs = defaultdict(list)
    for run in ragged:
        ragged_seqs[run.boot].append(seqs(run))
    bridges = {boot: intervals.union(ranges) for boot, ranges in ragged_seqs.items()}
    joined: list[MapEntry] = []
    for run in sorted(runs, key=_BOOT_AND_SEQ):
        if (
            joined
            and run.boot == (last := joined[-1]).boot
            and not intervals.without((last.last_seq + 1, run.first_seq), bridges.get(run.boot, ()))
        ):
            first_ms, last_ms = min(last.start_ms, run.start_ms), max(last.end_ms, run.end_ms)
            joined[-1] = _merged(last, run)._replace(
                start_ms=first_ms, received_ms=first_ms, last_received_ms=last_ms
            )
        else:
            joined.append(run)
    return joined


def boots(runs: Sequence[MapEntry]) -> list[Boot]:
    """One screen's `numbered` runs, by boot, earliest first."""
    if any(run.lines for run in runs):
        runs = _merge_where(_interleave, sorted(runs, key=_BOOT_AND_SEQ))
    every: list[Boot] = []
    by_number: dict[int, list[Boot]] = defaultdict(list)
    for run in sorted(runs):
        # At most two players with one boot number, as from a cloned card, are told apart at a time.
        if not any(boot.takes(run) for boot in by_number[run.boot][:-3:-1]):
            every.append(Boot([run], run.start_ms, run.end_ms))
            by_number[run.boot].append(every[-1])
    return every


def seqs(run: MapEntry) -> intervals.Interval:
    return run.first_seq, run.last_seq + 1


def line_count(run: MapEntry) -> int:
    """How many lines a `numbered` or `set_aside` run has."""
    return run.last_seq - run.first_seq + 1 - run.lines


def _join_numbered(runs: Sequence[MapEntry]) -> list[MapEntry]:
    joined = []
    for boot in boots(runs):
        its_runs = _merge_where(_continue_each_other, boot.runs)
        if len(its_runs) > _MAX_RUNS_A_DAY or any(run.lines for run in its_runs):
            its_runs = _join_across_holes(its_runs)
        joined += its_runs
    return joined


def _join_across_holes(runs: Sequence[MapEntry]) -> list[MapEntry]:
    """Make ragged runs of those that lie between holes. An hour without a hole stays a run of its own."""

    def is_between_holes(run: MapEntry) -> bool:
        return bool(run.lines) or (run.end_ms - run.start_ms < HOUR_MS and run not in (runs[0], runs[-1]))

    def are_close(earlier: MapEntry, later: MapEntry) -> bool:
        is_short_hole = abs(later.start_ms - earlier.end_ms) < IDLE_MS
        return is_short_hole and is_between_holes(earlier) and is_between_holes(later)

    return _merge_where(are_close, runs)


def _continue_each_other(earlier: MapEntry, later: MapEntry) -> bool:
    is_next = later.first_seq == earlier.last_seq + 1 and later.end_ms >= earlier.start_ms
    return is_next and not (earlier.lines or later.lines)


def _interleave(earlier: MapEntry, later: MapEntry) -> bool:
    """Whether one run's lines fill holes of the other, as reprocessed lines do."""
    width = max(earlier.last_seq, later.last_seq) - earlier.first_seq + 1
    return (
        later.boot == earlier.boot
        and later.first_seq <= earlier.last_seq
        and line_count(earlier) + line_count(later) <= width
        and max(later.start_ms - earlier.end_ms, earlier.start_ms - later.end_ms) < HOUR_MS
    )


def _merge_where(belong: Callable[[MapEntry, MapEntry], bool], runs: Iterable[MapEntry]) -> list[MapEntry]:
    joined: list[MapEntry] = []
    for run in runs:
        if joined and belong(joined[-1], run):
            joined[-1] = _merged(joined[-1], run)
        else:
            joined.append(run)
    return joined


def _merged(earlier: MapEntry, later: MapEntry) -> MapEntry:
    """Two runs of a boot as one. `earlier` has the lower first seq."""
    tail = later if later.last_seq >= earlier.last_seq else earlier
    width = tail.last_seq - earlier.first_seq + 1
    return tail._replace(
        day=max(earlier.day, later.day),
        start_ms=earlier.start_ms,
        end_ms=max(earlier.end_ms, later.end_ms),
        first_seq=earlier.first_seq,
        lines=max(width - line_count(earlier) - line_count(later), 0),
        received_ms=earlier.received_ms,
    )
