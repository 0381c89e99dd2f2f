"""What truly happened in a simulation, for comparing with what the server reports."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from typing import Literal
from zoneinfo import ZoneInfo

from proofplay_dagster import days

Fate = Literal[
    "counted",  # The server must count it, once, on its true day.
    "unflushed",  # A power cut came before its flush.
    "damaged",  # Its row on the card was damaged.
    "unverified",  # Its boot never knew the time, so the server must hold it.
]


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

    def counted(self, zone: ZoneInfo) -> Counter[tuple[str, str, date]]:
        """The airings that reports must show, by order, screen and day. House content is under ""."""
        return Counter(
            (airing.order_id, airing.screen_id, days.instant(airing.start_ms, zone).date())
            for airing in self.airings
            if airing.fate == "counted"
        )
