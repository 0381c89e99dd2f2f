"""Options that several commands share."""

from datetime import date

import click


class _Day(click.ParamType[date]):
    name = "YYYY-MM-DD"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> date:
        try:
            day = date.fromisoformat(str(value))
        except ValueError:
            self.fail(f"{value!r} is not a day such as 2026-10-31.", param, ctx)
        if not 2000 <= day.year < 2100:
            self.fail(f"{day} is outside the years 2000 to 2099.", param, ctx)
        return day


DAY = _Day()


def check_period(first: date, last: date) -> None:
    if last < first:
        raise click.UsageError(f"--to ({last}) is before --from ({first}).")
