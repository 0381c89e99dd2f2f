"""What truly happened in a simulation, for comparing with what the server reports."""

import csv
from collections import Counter
from dataclasses import dataclass, field, fields
from datetime import date
from operator import attrgetter
from typing import Literal, TextIO, get_args
from zoneinfo import ZoneInfo

from proofplay_dagster import days

Fate = Literal[
    "counted",  # The server must count it, once, on its true day.
    "unflushed",  # A power cut came before its flush.
    "damaged",  # Its row on the card was damaged.
    "unverified",  # Its boot never knew the time, so the server must hold it.
]
Tally = Counter[tuple[str, str, date, Fate]]  # Airings by order, screen, day and fate.


@dataclass(slots=True)
class Airing:
    screen_id: str
    boot: int
    seq: int
    order_id: str
    content_id: str
    type: str
    start_ms: int
    end_ms: int
    fate: Fate = "counted"


@dataclass(frozen=True, slots=True)
class Injection:
    screen_id: str
    fault: str
    start_ms: int
    end_ms: int


@dataclass
class Ledger:
    airings: list[Airing] = field(default_factory=list)
    faults: list[Injection] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)  # Requests and answers that the links lost.

    def tally(self, zone: ZoneInfo) -> Tally:
        return Counter(
            (airing.order_id, airing.screen_id, days.instant(airing.start_ms, zone).date(), airing.fate)
            for airing in self.airings
        )

    def by_day(self, zone: ZoneInfo) -> list[dict[str, object]]:
        """A row for each day: how many airings played, and how many of them met each fate."""
        fates = Counter((days.instant(airing.start_ms, zone).date(), airing.fate) for airing in self.airings)
        rows: list[dict[str, object]] = []
        for day in sorted({day for day, _ in fates}):
            counts = {fate: fates[day, fate] for fate in get_args(Fate)}
            rows.append({"day": day, "played": sum(counts.values()), **counts})
        return rows

    def write_csv(self, file: TextIO) -> None:
        names = [column.name for column in fields(Airing)]
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(names)
        writer.writerows(map(attrgetter(*names), self.airings))
