"""Messages, numbers and dates in Portuguese or English.

English is written in the code and the templates. Portuguese is in `pt/`, a gettext file for each package.
`en/` rewords the messages that name a command or an option, for readers who have no terminal.
"""

import io
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache, lru_cache
from gettext import GNUTranslations, NullTranslations
from pathlib import Path

from babel import dates, numbers
from babel.messages import Catalog, mofile, pofile

LANGUAGES = ("pt", "en")

_LOCALES = {"pt": "pt_BR", "en": "en_GB"}
_DATE_PATTERNS = {
    "date": {"pt": "dd/MM/y", "en": "d MMM y"},
    "weekday": {"pt": "dd/MM/y, EEE", "en": "EEE d MMM y"},
    "month": {"pt": "MMMM/y", "en": "MMMM y"},
    "short_day": {"pt": "dd/MM", "en": "d MMM"},
    "short_month": {"pt": "MM/y", "en": "MMM y"},
}

# A heat map names the same few days and numbers a thousand times.
_format_date = lru_cache(4096)(dates.format_date)
_format_decimal = lru_cache(4096)(numbers.format_decimal)


def N_(message: str) -> str:
    """Marks a message for translation, which happens when it is shown."""
    return message


@dataclass(frozen=True)
class Language:
    """Call it to translate a message. Name it `_`, so that the test of the translations finds the call."""

    code: str  # One of `LANGUAGES`.
    currency: str = "BRL"

    def __call__(self, message: str, /, **values: object) -> str:
        return self.messages.gettext(message) % values

    @property
    def messages(self) -> NullTranslations:
        return _messages(self.code)

    @property
    def locale(self) -> str:
        return _LOCALES[self.code]

    def number(self, value: float | Decimal, pattern: str = "#,##0.######") -> str:
        return _format_decimal(value, pattern, self.locale)

    def money(self, value: Decimal) -> str:
        """With its currency, to the cent. A unit price keeps the places that it has, up to six."""
        rounded = round(Decimal(value), 6).normalize() or Decimal(0)  # Never a minus zero.
        return numbers.format_currency(rounded, self.currency, locale=self.locale, decimal_quantization=False)

    def percent(self, value: float | Decimal) -> str:
        return f"{self.number(value, '#,##0.00')}%"

    def compact(self, value: float) -> str:
        return numbers.format_compact_decimal(value, locale=self.locale, fraction_digits=2)

    def day(self, day: date, style: str = "date") -> str:
        """`style` is `date`, `weekday`, `month`, `short_day` or `short_month`."""
        return _format_date(day, _DATE_PATTERNS[style][self.code], self.locale)

    def instant(self, instant: datetime) -> str:
        return f"{self.day(instant.date())}, {instant:%H:%M}"

    def period(self, first: date, last: date) -> str:
        if first == last:
            return self.day(first)
        return self(N_("%(first)s to %(last)s"), first=self.day(first), last=self.day(last))


@cache
def _messages(code: str) -> NullTranslations:
    merged = Catalog()
    for path in sorted(Path(__file__).with_name(code).glob("*.po")):
        with path.open("rb") as file:
            for message in pofile.read_po(file):
                if message.id:
                    merged.add(message.id, message.string)
    mofile.write_mo(compiled := io.BytesIO(), merged)
    return GNUTranslations(io.BytesIO(compiled.getvalue()))
