"""The PDF's words, numbers and dates, in Portuguese and English."""

import tomllib
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from babel import Locale, dates, numbers

from proofplay_dagster.errors import ProofplayError

_WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


class Wording:
    def __init__(self, language: str) -> None:
        if language not in _WORDS:
            raise ProofplayError(f"The PDF comes in {' and '.join(_WORDS)}, not in {language!r}.")
        self._words: dict[str, str] = _WORDS[language]
        self._locale = Locale.parse(self._words["locale"])

    def __call__(self, key: str, **values: object) -> str:
        return self._words[key].format(**values)

    def number(self, value: float | Decimal, pattern: str = "#,##0.######") -> str:
        return numbers.format_decimal(value, pattern, self._locale)

    def money(self, value: Decimal) -> str:
        return self.number(value, "#,##0.00")

    def percent(self, value: float) -> str:
        return f"{self.number(value, '#,##0.00')}%"

    def compact(self, value: float) -> str:
        return numbers.format_compact_decimal(value, locale=self._locale, fraction_digits=2)

    def day(self, day: date, pattern: str = "date_pattern") -> str:
        return dates.format_date(day, self(pattern), self._locale)

    def instant(self, instant: datetime) -> str:
        return f"{self.day(instant.date())}, {instant:%H:%M}"

    def period(self, first: date, last: date) -> str:
        return (
            self.day(first) if first == last else self("from_to", first=self.day(first), last=self.day(last))
        )

    def airtime(self, airtime: timedelta) -> str:
        minutes, seconds = divmod(round(airtime.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
