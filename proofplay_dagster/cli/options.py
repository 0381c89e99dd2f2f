"""The types of options that several commands share. Dates and amounts may also be written as in Brazil."""

import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import click

from proofplay_verify.months import Month

Decorator = Callable[[Any], Any]


def _year_first(text: str) -> str:
    """Turn `31/10/2026` into `2026-10-31`, and `10/2026` into `2026-10`. What follows the date stays."""

    def reverse(match: re.Match[str]) -> str:
        return "-".join(number.zfill(2) for number in reversed(match[0].split("/")))

    return re.sub(r"^([0-9]{1,2}/){1,2}[0-9]{4}\b", reverse, text.strip())


def _check_year(day: date) -> None:
    if not 2000 <= day.year < 2100:
        raise click.BadParameter(f"{day} is outside the years 2000 to 2099.")


class _Day(click.ParamType[date]):
    name = "YYYY-MM-DD"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> date:
        try:
            day = date.fromisoformat(_year_first(str(value)))
        except ValueError:
            self.fail(f"{value!r} is not a day such as 2026-10-31 or 31/10/2026.", param, ctx)
        _check_year(day)
        return day


class _Time(click.ParamType[datetime]):
    name = "TIME"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            moment = datetime.fromisoformat(_year_first(str(value)))
        except ValueError:
            self.fail(f"{value!r} is not a time such as '2026-10-05 09:00:12'.", param, ctx)
        _check_year(moment)
        return moment


class _Month(click.ParamType[Month]):
    name = "YYYY-MM"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> Month:
        try:
            first_day = date.fromisoformat(f"{_year_first(str(value))}-01")
        except ValueError:
            self.fail(f"{value!r} is not a month such as 2026-10 or 10/2026.", param, ctx)
        _check_year(first_day)
        return Month(first_day)


class _Amount(click.ParamType[Decimal]):
    """Money, to the cent. `1.250` is refused, since its mark could stand before thousands or decimals."""

    name = "AMOUNT"
    _FORMS = re.compile(
        r"(?:R\$\s*)?(?:"
        r"(?P<plain>[0-9]+)(?:[.,][0-9]{1,2})?"
        r"|(?P<grouped>[1-9][0-9]{0,2}(?P<mark>[.,])[0-9]{3}(?:(?P=mark)[0-9]{3})*)(?!(?P=mark))[.,][0-9]{1,2}"
        r")"
    )

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> Decimal:
        if not (match := self._FORMS.fullmatch(str(value).strip())):
            self.fail(f"{value!r} is not an amount such as 1250.00, 1250,00 or 1.250,00.", param, ctx)
        whole = match["plain"] or match["grouped"]
        cents = match[0].partition(whole)[2].replace(",", ".")
        return Decimal(re.sub(r"[.,]", "", whole) + cents)


DAY = _Day()
TIME = _Time()
MONTH = _Month()
AMOUNT = _Amount()


def check_period(first: date, last: date) -> None:
    if last < first:
        raise click.UsageError(f"--to ({last}) is before --from ({first}).")


_UNIT_MS = {"d": 86_400_000, "h": 3_600_000, "ms": 1, "m": 60_000, "s": 1000}
_LENGTH = rf"([0-9]{{1,13}})({'|'.join(_UNIT_MS)})"


def offset_ms(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    """The callback of an option that takes a clock offset."""
    if text is None:
        return None
    if text != "0" and not re.fullmatch(rf"[-+]?({_LENGTH})+", text):
        raise click.BadParameter(f"{text!r} is not an offset such as 83d, -3h, 1d2h30m, 1500ms or 0.")
    size = sum(int(amount) * _UNIT_MS[unit] for amount, unit in re.findall(_LENGTH, text))
    if size > 100 * 366 * _UNIT_MS["d"]:
        raise click.BadParameter(f"{text} is more than a hundred years.")
    return -size if text.startswith("-") else size


def combined(*options: Decorator) -> Decorator:
    """Several options as one decorator. `--help` lists them in this order."""

    def decorate(function: Any) -> Any:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate
