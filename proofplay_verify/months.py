"""A month of the network's calendar."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from proofplay_verify.errors import ProofplayError


@dataclass(frozen=True, order=True)
class Month:
    first_day: date

    @classmethod
    def containing(cls, day: date) -> "Month":
        return cls(day.replace(day=1))

    @classmethod
    def parse(cls, text: str) -> "Month":
        if not re.fullmatch(r"20[0-9]{2}-(0[1-9]|1[0-2])", text):
            raise ProofplayError(f"{text!r} is not a month such as 2026-10, in the years 2000 to 2099.")
        return cls(date.fromisoformat(f"{text}-01"))

    @cached_property
    def last_day(self) -> date:
        return self.next.first_day - timedelta(days=1)

    @property
    def next(self) -> "Month":
        return Month.containing(self.first_day + timedelta(days=31))

    @property
    def previous(self) -> "Month":
        return Month.containing(self.first_day - timedelta(days=1))

    def __contains__(self, day: date) -> bool:
        return self.first_day <= day <= self.last_day

    def __str__(self) -> str:
        return self.first_day.isoformat()[:7]
