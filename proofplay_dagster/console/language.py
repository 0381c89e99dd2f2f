"""The reader's language: messages from `pt.po`, and the PDF's way with numbers and dates."""

import io
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from gettext import GNUTranslations, NullTranslations
from pathlib import Path
from typing import Any

from babel.messages import mofile, pofile
from flask import g, request

from proofplay_dagster import days
from proofplay_dagster.billing.months import Month
from proofplay_dagster.console.state import console
from proofplay_dagster.reports.pdf.wording import Wording

LANGUAGES = ("pt", "en")
NOTHING = "\N{EN DASH}"


def current() -> str:
    """The one just chosen, or chosen before, or the browser's."""
    if "language" not in g:
        chosen = (request.args.get("language"), request.cookies.get("language"))
        preferred = (tag[:2].lower() for tag in request.accept_languages.values())
        g.language = next((code for code in (*chosen, *preferred) if code in LANGUAGES), "en")
    return str(g.language)


def gettext(message: str) -> str:
    return _translations(current()).gettext(message)


def ngettext(singular: str, plural: str, count: int) -> str:
    return _translations(current()).ngettext(singular, plural, count)


def _(message: str, **values: object) -> str:
    return gettext(message) % values


def wording() -> Wording:
    return _wording(current())


_wording = cache(Wording)


@cache
def _translations(language: str) -> NullTranslations:
    if language == "en":
        return NullTranslations()
    with Path(__file__).with_name(f"{language}.po").open("rb") as file:
        mofile.write_mo(compiled := io.BytesIO(), pofile.read_po(file))
    return GNUTranslations(io.BytesIO(compiled.getvalue()))


def number(value: float | Decimal | None, pattern: str = "#,##0.#########") -> str:
    return NOTHING if value is None else _number(wording(), value, pattern)


_number = lru_cache(4096)(Wording.number)


def money(value: Decimal | None) -> str:
    return NOTHING if value is None else wording().money(value)


def percent(value: float | None) -> str:
    return NOTHING if value is None else wording().percent(value)


def day(value: date | None, pattern: str = "date_pattern") -> str:
    return _day(wording(), value, pattern) if value else NOTHING


_day = lru_cache(4096)(Wording.day)  # A heat map names the same few days a thousand times.


def month(value: Month | str) -> str:
    return wording().day(Month.parse(str(value)).first_day, "month_pattern").capitalize()


def instant(value: datetime | int | None) -> str:
    return f"{day(_local(value).date())}, {_local(value):%H:%M}" if value else NOTHING


def clock(value: datetime | int) -> str:
    return f"{_local(value):%H:%M:%S}"


def duration(value: timedelta) -> str:
    hours, minutes = divmod(int(value.total_seconds()) // 60, 60)
    if not hours:
        return f"{minutes} min" if minutes else f"{value.seconds} s"
    return f"{number(hours)} h {minutes:02} min" if minutes and hours < 100 else f"{number(hours)} h"


def _local(value: datetime | int) -> datetime:
    zone = console().home.settings.timezone
    return days.instant(value, zone) if isinstance(value, int) else value.astimezone(zone)


FILTERS: dict[str, Any] = {
    each.__name__: each for each in (number, money, percent, day, month, instant, clock, duration)
}
