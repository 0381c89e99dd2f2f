"""A screen's lines, digested to a few runs a day.

An `aired` run is time filled with airings, of any source. A `numbered` run is consecutive seq of one
boot that were accepted, and a `set_aside` run is those that were not.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from operator import attrgetter
from string import Template

from proofplay_dagster import days
from proofplay_dagster.gaps import entries
from proofplay_dagster.gaps.entries import EPOCH, NO_DAY, Entry
from proofplay_dagster.pipeline.importing.raw import PLAYER
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

IDLE_MS = 600_000  # A shorter pause between airings is no gap.

_TRUE_SEQ_SOURCES = [PLAYER]  # A card's lines too. Other systems' logs get their seq from the import.
_FIRST_SEQ = attrgetter("first_seq")


@dataclass(frozen=True)
class Lines:
    """Those of the batches after one and through another, on a range of screens."""

    after: int
    through: int
    first_screen: str = ""
    last_screen: str = "\U0010ffff" * 65


@dataclass
class Life:
    """The runs of one boot of one player, in order of seq. Another player may use the same number."""

    runs: list[Entry] = field(default_factory=list)
    start_ms: int = 0
    end_ms: int = 0

    def takes(self, run: Entry) -> bool:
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


def of_batches(warehouse: Warehouse, lines: Lines) -> list[Entry]:
    """Short runs, not joined yet."""
    hours = warehouse.query(SQL["hours"], **asdict(lines))["hour"].to_pylist()
    return _read(warehouse, lines, hours, 0, NO_DAY)


def of_day(warehouse: Warehouse, lines: Lines, day: date) -> list[Entry]:
    """Likewise."""
    start, end = days.start_ms(day, warehouse.zone), days.end_ms(day, warehouse.zone)
    hours, number = range(start // days.HOUR_MS, (end - 1) // days.HOUR_MS + 1), (day - EPOCH).days
    return [run for run in _read(warehouse, lines, hours, number, number) if run.day == number]


def outages(warehouse: Warehouse, lines: Lines) -> list[Entry]:
    return entries.of(warehouse.query(SQL["outages"], **asdict(lines)))


def joined(runs: Iterable[Entry]) -> list[Entry]:
    """One screen's runs, as few as they can be within each day."""
    groups = defaultdict(list)
    for run in runs:
        groups[run.kind, run.day].append(run)
    join = {"aired": aired, "numbered": _numbered, "set_aside": set_aside}
    return [run for (kind, _), group in groups.items() for run in join[kind](group)]


def aired(runs: Iterable[Entry]) -> list[Entry]:
    """Joined, in order of time."""
    found: list[Entry] = []
    for run in sorted(runs):
        if found and run.start_ms - (last := found[-1]).end_ms < IDLE_MS:
            found[-1] = last._replace(end_ms=max(last.end_ms, run.end_ms), lines=last.lines + run.lines)
        else:
            found.append(run)
    return found


def set_aside(runs: Iterable[Entry]) -> list[Entry]:
    """Joined, in order of boot and seq."""
    found: list[Entry] = []
    for run in sorted(runs, key=attrgetter("boot", "first_seq")):
        if found and run.boot == (last := found[-1]).boot and run.first_seq <= last.last_seq + 1:
            first, latest = min(last.start_ms, run.start_ms), max(last.end_ms, run.end_ms)
            found[-1] = last._replace(
                last_seq=max(last.last_seq, run.last_seq),
                start_ms=first,
                end_ms=latest,
                received_ms=first,
                last_received_ms=latest,
            )
        else:
            found.append(run)
    return found


def lives(runs: Iterable[Entry]) -> list[Life]:
    """One screen's `numbered` runs, by life, earliest first."""
    found: list[Life] = []
    by_boot: dict[int, list[Life]] = defaultdict(list)
    for run in sorted(runs):
        # Two players at once, as from a cloned card, are as many as are told apart.
        if not any(life.takes(run) for life in by_boot[run.boot][:-3:-1]):
            found.append(Life([run], run.start_ms, run.end_ms))
            by_boot[run.boot].append(found[-1])
    return found


def _numbered(runs: Iterable[Entry]) -> list[Entry]:
    found: list[Entry] = []
    for life in lives(runs):
        found.append(life.runs[0])
        for run in life.runs[1:]:
            if run.first_seq == (last := found[-1]).last_seq + 1 and run.end_ms >= last.start_ms:
                found[-1] = run._replace(
                    start_ms=last.start_ms,
                    end_ms=max(last.end_ms, run.end_ms),
                    first_seq=last.first_seq,
                    received_ms=last.received_ms,
                )
            else:
                found.append(run)
    return found


def _read(
    warehouse: Warehouse, lines: Lines, hours: Sequence[int], first_day: int, last_day: int
) -> list[Entry]:
    return [
        run
        for kind in entries.RUNS
        for run in entries.of(
            warehouse.query(
                Template(SQL[kind]).substitute(chosen=SQL["chosen"]),
                **asdict(lines),
                hours=list(hours),
                first_day=first_day,
                last_day=last_day,
                zone=warehouse.zone.key,
                sources=_TRUE_SEQ_SOURCES,
                idle_ms=IDLE_MS,
            )
        )
    ]
