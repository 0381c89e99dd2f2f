"""Parsers of single cells. Each raises `ValueError` with the end of a sentence, such as "must be above 0"."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache, lru_cache
from zoneinfo import available_timezones

from babel.dates import get_day_names, get_month_names
from babel.numbers import is_currency

from player_agent.protocol import MAX_DURATION_MS, MAX_ID_CHARACTERS, is_id
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER
from proofplay_dagster.translation.phrases import phrase
from proofplay_verify.opening import WEEKDAYS

Cell = str | Decimal | date  # Only a workbook has numbers and dates of its own.

DAY_S = 86_400
MAX_TEXT_CHARACTERS = 500
PRICINGS = ("per_play", "cpm", "flat")
MAX_TAGS = 100
MAX_DUE_DAYS = 3650

_PRICINGS_IN_PORTUGUESE = {"por_insercao": "per_play", "por_exibicao": "per_play", "fixo": "flat"}
_TWO_WAYS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_NUMBERS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{3})+|[1-9]\d{0,2}( \d{3})+)(\.\d+)?([eE][-+]?\d\d?)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+|[1-9]\d{0,2}( \d{3})+)(,\d+)?([eE][-+]?\d\d?)?"),
}
_MIDNIGHT = r"(?:[ T]0?0:00(?::00(?:\.0+)?)?)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_MIDNIGHT}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|(?<=/)\d\d){_MIDNIGHT}")
_MONTH_NAMED = re.compile(r"(\d\d?)(?:[-/ ]| de )([a-z]+)\.?(?:[-/ ]| de )(\d{4}|\d\d)")
_TIME = re.compile(r"(\d\d?)(?:[:h]([0-5]\d)(?::([0-5]\d))?|h) ?(am|pm)?")


@dataclass(frozen=True)
class NumberFormat:
    """How one file writes numbers and dates, going by the cells that can be read only one way."""

    separator: str
    decimal_marks: frozenset[str]
    day_first: bool | None
    year_last: bool

    @classmethod
    def detect(cls, separator: str, numbers: Iterable[Cell], days: Iterable[Cell]) -> "NumberFormat":
        readings = [_readings(_digits(cell)) for cell in numbers if isinstance(cell, str)]
        marks = frozenset(mark for reading in readings if len(reading) == 1 for mark in reading)
        dates = [match for cell in days if (match := _YEAR_LAST.fullmatch(_plain(cell)))]
        orders = {int(match[1]) > 12 for match in dates if (int(match[1]) > 12) != (int(match[2]) > 12)}
        if separator == ";" or marks == {","}:
            orders = {True}  # So that one mistyped date cannot turn all the others around.
        return cls(separator, marks, orders.pop() if len(orders) == 1 else None, bool(dates))

    def decimal_mark(self, digits: str, mark: str, whole: bool) -> str | None:
        """The decimal mark by which to read a number such as 100.000, or None if that would be a guess."""
        other = "," if mark == "." else "."
        usual = {",": ".", ";": ","}.get(self.separator)
        if self.decimal_marks == {other} or (whole and not self.decimal_marks and other == usual):
            return other
        # A spreadsheet in Brazil can save with commas between its cells, and then only its dates tell.
        foreign = mark == "." and self.year_last and not self.decimal_marks
        if mark == usual and not (whole or foreign or other in self.decimal_marks or digits.endswith("00")):
            return mark
        return None


def identifier(cell: Cell, style: NumberFormat) -> str:
    if isinstance(cell, date) or (isinstance(cell, Decimal) and not re.fullmatch(r"\d{1,15}", f"{cell:f}")):
        raise ValueError(
            phrase("is stored as a date or a number that may not be what was typed. Format it as text")
        )
    if re.fullmatch(r"\d[.,]\d+E\+\d\d", written := as_written(cell)):
        raise ValueError(
            phrase("is a long id that a spreadsheet has rounded. Format it as text and type it again")
        )
    if not is_id(written):
        raise ValueError(
            phrase(
                "must have at most %(most)s characters, and no ; or control character", most=MAX_ID_CHARACTERS
            )
        )
    return written


def text(cell: Cell, style: NumberFormat) -> str:
    words = " ".join(unicodedata.normalize("NFC", as_written(cell)).split())
    if len(words) > MAX_TEXT_CHARACTERS:
        raise ValueError(phrase("is longer than %(most)s characters", most=MAX_TEXT_CHARACTERS))
    if re.search(r"[\x00-\x1f\x7f-\x9f]", words):
        raise ValueError(phrase("has a control character. Type it again"))
    return words


def amount(cell: Cell, style: NumberFormat) -> Decimal:
    return _number(cell, style, places=6)


def count(cell: Cell, style: NumberFormat) -> int:
    if not (number := _number(cell, style, places=0)):
        raise ValueError(phrase("must be above 0"))
    return int(number)


def number_of_days(cell: Cell, style: NumberFormat) -> int:
    if (number := _number(cell, style, places=0)) > MAX_DUE_DAYS:
        raise ValueError(phrase("must be at most %(most)s", most=MAX_DUE_DAYS))
    return int(number)


def percent(cell: Cell, style: NumberFormat) -> Decimal:
    """`20` and `20%` are both 20."""
    if (number := _small_number(_plain(cell).removesuffix("%"))) is None or not 0 <= number <= 100:
        raise ValueError(phrase("is not a percent from 0 to 100, such as 20 or 12.5%%"))
    return number


def share(cell: Cell, style: NumberFormat) -> Decimal:
    if not (number := percent(cell, style)):
        raise ValueError(phrase("must be above 0"))
    return number


def latitude(cell: Cell, style: NumberFormat) -> Decimal:
    return _degrees(cell, 90)


def longitude(cell: Cell, style: NumberFormat) -> Decimal:
    return _degrees(cell, 180)


def tags(cell: Cell, style: NumberFormat) -> tuple[str, ...]:
    """In order, so that the same tags in another order are no change."""
    names = {name.lower(): name for part in re.split("[,;]", as_written(cell)) if (name := text(part, style))}
    if len(names) > MAX_TAGS:
        raise ValueError(phrase("has more than %(most)s tags", most=MAX_TAGS))
    return tuple(names[name] for name in sorted(names))


def tag(cell: Cell, style: NumberFormat) -> str:
    if len(names := tags(cell, style)) != 1:
        raise ValueError(phrase("must be one tag. Give each its own row"))
    return names[0]


def currency(cell: Cell, style: NumberFormat) -> str:
    if not is_currency(code := _plain(cell).upper().replace("R$", "BRL")):
        raise ValueError(phrase("is not a currency's code, such as BRL"))
    return code


def weekdays(cell: Cell, style: NumberFormat) -> int:
    """A bit for each day of `mon-fri`, `sat sun` or `seg a sex`, with Monday lowest."""
    words = re.sub(r"[- ]feiras?|\.", "", _unaccented(_plain(cell)))
    words = re.sub(r" ?[-\u2013] ?| (a|ate|to) ", "-", words)
    bits = 0
    for part in re.split(r"(?:[ ,;/+]|\b(?:e|and)\b)+", words.strip(" ,;")):
        ends = [_calendar(get_day_names).get(name, -1) for name in part.split("-")]
        if -1 in ends or len(ends) > 2:
            raise ValueError(phrase("is not weekdays such as mon-fri, sat sun or seg-sex"))
        for step in range((ends[-1] - ends[0]) % 7 + 1):
            bits |= 1 << (ends[0] + step) % 7
    return bits


def duration_ms(cell: Cell, style: NumberFormat) -> int:
    if not 0 < (ms := int(_number(cell, style, places=3) * 1000)) <= MAX_DURATION_MS:
        raise ValueError(phrase("must be above 0 and at most %(most)s", most=MAX_DURATION_MS // 1000))
    return ms


def pricing(cell: Cell, style: NumberFormat) -> str:
    word = re.sub(r"[ -]", "_", _unaccented(_plain(cell)))
    if (word := _PRICINGS_IN_PORTUGUESE.get(word, word)) not in PRICINGS:
        raise ValueError(phrase("must be per_play, cpm or flat"))
    return word


def zone(cell: Cell, style: NumberFormat) -> str:
    if not (name := _zones().get(_unaccented(_plain(cell)).replace(" ", "_"))):
        raise ValueError(phrase("is not a time zone such as America/Manaus"))
    return name


def time_s(cell: Cell, style: NumberFormat) -> int:
    """Seconds after midnight."""
    if match := _TIME.fullmatch(_plain(cell).lower()):
        hours, minutes, seconds = (int(part or 0) for part in match.groups()[:3])
        if match[4] and hours <= 12:
            hours = hours % 12 + 12 * (match[4] == "pm")
        if (total := hours * 3600 + minutes * 60 + seconds) <= DAY_S:
            return total
    raise ValueError(phrase("is not a time from 00:00 to 24:00"))


def start_s(cell: Cell, style: NumberFormat) -> int:
    return time_s(cell, style) % DAY_S


def end_s(cell: Cell, style: NumberFormat) -> int:
    return time_s(cell, style) or DAY_S


def day(cell: Cell, style: NumberFormat) -> date:
    if match := _YEAR_FIRST.fullmatch(_plain(cell)):
        year, month, number = map(int, match.groups())
    elif (match := _MONTH_NAMED.fullmatch(_unaccented(_plain(cell)))) and match[2] in _calendar(
        get_month_names
    ):
        number, month, year = int(match[1]), _calendar(get_month_names)[match[2]], _year(match[3])
    elif match := _YEAR_LAST.fullmatch(_plain(cell)):
        number, month, year = int(match[1]), int(match[2]), _year(match[3])
        if style.day_first is None and number != month and max(number, month) <= 12:
            raise ValueError(
                phrase(
                    "could have the day or the month first. Write %(one)s or %(other)s",
                    one=f"{year}-{month:02}-{number:02}",
                    other=f"{year}-{number:02}-{month:02}",
                )
            )
        if style.day_first is False or (style.day_first is None and month > 12):
            number, month = month, number
    else:
        raise ValueError(phrase("is not a date such as 2026-10-31 or 31/10/2026"))
    if not BEGINNING.year <= year <= FOREVER.year:
        raise ValueError(
            phrase("is outside the years %(first)s to %(last)s", first=BEGINNING.year, last=FOREVER.year)
        )
    try:
        return date(year, month, number)
    except ValueError:
        raise ValueError(phrase("is not a day of the calendar")) from None


def weekday_or_day(cell: Cell, style: NumberFormat) -> str:
    if (weekday := _calendar(get_day_names).get(_calendar_word(_plain(cell)))) is not None:
        return WEEKDAYS[weekday]
    if not re.match(r"\d+[-/. ]", _plain(cell)):
        raise ValueError(
            phrase("is neither a weekday such as monday or segunda, nor a date such as 2026-12-25")
        )
    return day(cell, style).isoformat()


def as_written(cell: Cell) -> str:
    return f"{cell:f}" if isinstance(cell, Decimal) else str(cell)


@lru_cache(maxsize=4096)
def decimal_text(number: Decimal, least_places: int = 0) -> str:
    places = max(least_places, len(f"{number:f}".partition(".")[2].rstrip("0")))
    return f"{number:.{4 if places == 3 else places}f}"  # Three decimals look like thousands.


def _small_number(digits: str) -> Decimal | None:
    """A number below a thousand, whose mark can only be decimal, rounded to 6 places."""
    if not re.fullmatch(r"[-+]?(\d{1,3}([.,]\d{1,20})?|[.,]\d{1,20})", digits := digits.strip()):
        return None
    return round(Decimal(digits.replace(",", ".")), 6)


def _degrees(cell: Cell, most: int) -> Decimal:
    if (number := _small_number(as_written(cell).replace("\u2212", "-"))) is None or abs(number) > most:
        raise ValueError(phrase("is not a number of degrees from -%(most)s to %(most)s", most=most))
    return number


def _year(digits: str) -> int:
    return int(digits) + 2000 * (len(digits) == 2)


def _plain(cell: Cell) -> str:
    return " ".join(unicodedata.normalize("NFKC", as_written(cell)).split())


def _unaccented(words: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", words.lower()) if not unicodedata.combining(c))


def _digits(cell: str) -> str:
    return re.sub(r"^R?\$ ?", "", _plain(cell))


def _readings(digits: str) -> dict[str, Decimal]:
    """The number under each decimal mark that it can have."""
    if not re.match(r"[.,]?\d", digits) or len(digits) > 40:
        return {}
    return {
        mark: Decimal(re.sub(r"[, ]" if mark == "." else r"[. ]", "", digits).replace(",", "."))
        for mark, pattern in _NUMBERS.items()
        if pattern.fullmatch(digits)
    }


def _number(cell: Cell, style: NumberFormat, places: int) -> Decimal:
    digits = _digits(as_written(cell))
    if re.match(r"-[$R ]*\d", digits):
        raise ValueError(phrase("cannot be negative"))
    if isinstance(cell, Decimal):
        number = cell
    elif not (readings := _readings(digits)):
        raise ValueError(phrase("is not a number such as 1234.50 or 1234,50"))
    elif not (match := _TWO_WAYS.fullmatch(digits)):
        number = next(iter(readings.values()))
    elif mark := style.decimal_mark(digits, match[1], whole=not places):
        number = readings[mark]
    else:
        way_out = phrase("%(number)s for thousands", number=digits.replace(match[1], ""))
        if places:
            way_out = phrase("%(one)s, or %(other)s", one=way_out, other=f"{digits}0")
        raise ValueError(
            phrase(
                "is ambiguous: the %(mark)s could mark thousands or decimals. Write %(way)s",
                mark=repr(match[1]),
                way=way_out,
            )
        )
    if number >= 10**12:
        raise ValueError(phrase("has more than 12 digits"))
    if number != round(number, places):
        raise ValueError(
            phrase("has more than %(most)s decimals. Round it", most=places)
            if places
            else phrase("must be a whole number")
        )
    return round(number, places)


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


def _calendar_word(words: str) -> str:
    return re.sub(r"[- ]feira$|\.$", "", _unaccented(words))


@cache
def _calendar(names: Callable[..., Mapping[int, str]]) -> dict[str, int]:
    """The number of each weekday or month, by its English or Portuguese name, whole or short."""
    return {
        _calendar_word(name): number
        for locale in ("en", "pt_BR")
        for width in ("wide", "abbreviated")
        for number, name in names(width, locale=locale).items()
    }
