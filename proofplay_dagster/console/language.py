"""The reader's language: the one that a request asks for, and the templates' filters in it."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal

from flask import g, request
from jinja2 import pass_context

from proofplay_dagster import days
from proofplay_dagster.catalog import titles
from proofplay_dagster.console.state import console
from proofplay_dagster.reports import dayparts
from proofplay_dagster.translation import labels
from proofplay_dagster.translation.language import LANGUAGES, Language
from proofplay_dagster.translation.phrases import Phrase, translated
from proofplay_verify.months import Month
from proofplay_verify.opening import Daypart

NOTHING = "\N{EN DASH}"


def current() -> str:
    """The language just chosen, or chosen before, or else the browser's."""
    if "language" not in g:
        chosen = (request.args.get("language"), request.cookies.get("language"))
        preferred = (tag[:2].lower() for tag in request.accept_languages.values())
        g.language = next((code for code in (*chosen, *preferred) if code in LANGUAGES), "en")
    return str(g.language)


def gettext(message: str) -> str:
    return reader().messages.gettext(message)


def ngettext(singular: str, plural: str, count: int) -> str:
    return reader().messages.ngettext(singular, plural, count)


def _(message: str, **values: object) -> str:
    return gettext(message) % values


def reader() -> Language:
    return Language(current(), console().connection.currency)


def number(value: float | Decimal | None, pattern: str = "#,##0.##") -> str:
    return NOTHING if value is None else reader().number(value, pattern)


def money(value: Decimal | None) -> str:
    return NOTHING if value is None else reader().money(value)


def percent(value: float | None) -> str:
    return NOTHING if value is None else reader().percent(value)


def day(value: date | None, style: str = "date") -> str:
    return reader().day(value, style) if value else NOTHING


def month(value: Month | str) -> str:
    return reader().day(Month.parse(str(value)).first_day, "month").capitalize()


def instant(value: datetime | int | None) -> str:
    return f"{day(_local(value).date())}, {_local(value):%H:%M}" if value else NOTHING


def clock(value: datetime | int) -> str:
    return f"{_local(value):%H:%M:%S}"


def duration(value: timedelta) -> str:
    hours, minutes = divmod(int(value.total_seconds()) // 60, 60)
    if not hours:
        return f"{minutes} min" if minutes else f"{value.seconds} s"
    return f"{number(hours)} h {minutes:02} min" if minutes and hours < 100 else f"{number(hours)} h"


def daypart(hours: Daypart) -> str:
    return dayparts.described(hours, reader())


def said(text: object) -> str:
    """A phrase, or an error whose message is one."""
    return translated(text, reader())


def titled(text: str, value_of: str | None = None) -> str:
    """A message that names columns, or the value of a term, in the reader's language."""
    if current() != "pt":
        return text
    return titles.in_portuguese(text) if value_of is None else titles.value_in_portuguese(value_of, text)


def untranslated(error: Exception) -> str:
    """An error's message if it exists only in English and the reader's language is another."""
    is_phrase = error.args and isinstance(error.args[0], Phrase)
    return "" if is_phrase or current() == "en" else str(error)


def source(text: str) -> str:
    """What made a version of the catalogue: the names of its files, or the English words that it stored."""
    if undo := re.fullmatch(r"undo of version (\d+)", text):
        return _("undo of version %(version)s", version=undo[1])
    if form := re.fullmatch(r"form of order (.+)", text):
        return _("form of order %(order)s", order=form[1])
    if removal := re.fullmatch(r"removal of (\w+)", text):
        return _("removal of %(kind)s", kind=label(removal[1]))
    return text


def label(code: str) -> str:
    return labels.label(reader(), code)


def unit(code: str, count: float | Decimal) -> str:
    return labels.unit(reader(), code, count)


def reason(text: str) -> str:
    return labels.reason(reader(), text)


def meaning(code: str) -> str:
    return labels.meaning(reader(), code)


def _local(value: datetime | int) -> datetime:
    zone = console().home.settings.timezone
    return days.instant(value, zone) if isinstance(value, int) else value.astimezone(zone)


def _per_request(function: Callable[..., str]) -> Callable[..., str]:
    """Jinja would apply a plain filter to a constant only once, in its first reader's language."""
    return pass_context(lambda _context, *arguments: function(*arguments))


FILTERS = {
    each.__name__: _per_request(each)
    for each in (
        *(number, money, percent, day, month, instant, clock, duration, daypart),
        *(said, source, label, unit, reason, meaning),
    )
}
