"""Reading what a request asks for, and cutting long lists into pages."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.parse import urlencode

from flask import abort, request

from proofplay_dagster.catalog.places import Places
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER
from proofplay_dagster.console.language import _
from proofplay_dagster.console.state import today
from proofplay_dagster.errors import ProofplayError
from proofplay_verify.months import Month

MAX_TEXT = 500  # As in the catalogue.

_ACCENTS = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True)
class Page:
    rows: Sequence[Any]
    number: int
    size: int
    total: int
    parameter: str = "page"


def text(name: str) -> str:
    if len(value := request.values.get(name, "")) > MAX_TEXT:
        abort(400, _("That text is too long. Use up to %(most)s characters.", most=MAX_TEXT))
    return value


def day(name: str) -> date | None:
    if not (value := text(name)):
        return None
    try:
        if not BEGINNING <= (parsed := date.fromisoformat(value)) <= FOREVER:
            raise ValueError(value)
    except ValueError:
        abort(400, _("“%(text)s” is not a day from 2000 to 2099, such as 2026-10-31.", text=value))
    return parsed


def number(name: str, default: int, least: int, most: int) -> int:
    if not (value := text(name)):
        return default
    if not (value.isdecimal() and least <= int(value) <= most):
        abort(
            400,
            _("“%(text)s” is not a number from %(least)s to %(most)s.", text=value, least=least, most=most),
        )
    return int(value)


def choice(name: str, choices: Collection[str]) -> str:
    """The choice that the request asks for, or else the first."""
    return value if (value := text(name)) in choices else next(iter(choices))


def period() -> tuple[date, date]:
    """By default, this month so far."""
    first = day("from")
    last = day("to") or max(today(), first or BEGINNING)
    first = first or Month.containing(last).first_day
    _check_order(first, last)
    return first, last


def open_period() -> tuple[date | None, date | None]:
    """Either end may be left out."""
    first, last = day("from"), day("to")
    _check_order(first or BEGINNING, last or FOREVER)
    return first, last


def _check_order(first: date, last: date) -> None:
    if last < first:
        abort(400, _("The last day is before the first. Go back and swap them."))


def places() -> Places:
    """An empty `venue` or `city` asks for the screens that have none."""
    venues, cities = ((text(name),) if name in request.values else () for name in ("venue", "city"))
    return Places(venues=venues, cities=cities)


def month(name: str) -> Month:
    try:
        return Month.parse(name)
    except ProofplayError:
        abort(400, _("“%(text)s” is not a month such as 2026-10.", text=name))


def matching(rows: Sequence[Any], *fields: str) -> Sequence[Any]:
    """The rows that have the text of the search box in one of `fields`."""
    if not (wanted := search()):
        return rows
    return [row for row in rows if has(wanted, (row[name] for name in fields))]


def search() -> str:
    return _folded(text("q").strip())


def has(wanted: str, texts: Iterable[str]) -> bool:
    """Whether every word of a `search` is in one of the texts, whatever the case and the accents."""
    folded = _folded("\n".join(texts))
    return all(word in folded for word in wanted.split())


def _folded(words: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", words)).casefold()


def page(rows: Sequence[Any], size: int = 50, parameter: str = "page") -> Page:
    asked = min(number(parameter, 1, 1, 10**6), max(len(rows) - 1, 0) // size + 1)
    return Page(rows[(asked - 1) * size : asked * size], asked, size, len(rows), parameter)


def here(**changes: object) -> str:
    """This page's address, with some parameters changed or, by None, dropped."""
    values = {**request.args.to_dict(), **changes}
    return "?" + urlencode({name: value for name, value in values.items() if value is not None})
