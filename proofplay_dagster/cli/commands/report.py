import io
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from proofplay_dagster.cli.options import DAY, check_period
from proofplay_dagster.cli.output import print_rows, printable, say
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps.kinds import KINDS

if TYPE_CHECKING:
    from proofplay_dagster.reports.report import Report
    from proofplay_dagster.warehouse.client import Warehouse

_Decorator = Callable[[Any], Any]


@dataclass(frozen=True)
class _Destination:
    """Where a report goes, and as what."""

    format: str
    path: Path | None

    @classmethod
    def of(cls, output_format: str | None, path: Path | None, *more_formats: str) -> "_Destination":
        suffix = path.suffix.lower().removeprefix(".") if path else ""
        named = suffix if suffix in ("csv", "json", "xlsx", "pdf") else None
        chosen = output_format or named or "table"
        if chosen == "pdf" and "pdf" not in more_formats:
            raise click.UsageError("Only `report proof` comes as a PDF.")
        if named and named != chosen:
            raise click.UsageError(f"--format {chosen} does not match the name {path}.")
        if chosen in ("xlsx", "pdf") and not path and sys.stdout.isatty():
            raise click.UsageError(f"Name the file with --out, such as --out report.{chosen}.")
        return cls(chosen, path)

    def send(self, report: "Report") -> None:
        if self.format == "xlsx":
            from proofplay_dagster.reports import workbook

            self.send_bytes(workbook.render(report))
        elif self.path:
            with redirect_stdout(io.StringIO()) as text:
                self._print(report)
            # Without the mark, Excel garbles accents.
            self.send_bytes(text.getvalue().encode("utf-8-sig" if self.format == "csv" else "utf-8"))
        else:
            self._print(report)
        for note in report.notes:
            say(printable(note))

    def send_bytes(self, content: bytes) -> None:
        if not self.path:
            click.echo(content, nl=False)
            return
        try:
            self.path.write_bytes(content)
        except OSError as error:
            raise ProofplayError(f"{self.path} cannot be written: {error.strerror}.") from error
        say(f"Wrote {self.path}.")

    def _print(self, report: "Report") -> None:
        if self.format != "table":
            print_rows(report.records(), self.format)
            return
        click.echo(printable(report.title))
        heading = report.heading()
        for name, value in heading.items():
            click.echo(f"  {name:{max(map(len, heading))}}  {printable(value) or '-'}")
        if rows := report.rows_with_total():
            blank = {name for name in report.rare if not any(row[name] for row in rows)}
            click.echo()
            shown = [name for name in rows[0] if name not in blank]
            print_rows([{name: _aligned(row[name]) for name in shown} for row in rows], "table")


def _aligned(value: object) -> object:
    """At least two places, so that a column's decimal points line up."""
    return Decimal(str(value)) + Decimal("0.00") if isinstance(value, float) else value


def _options(*options: _Decorator) -> _Decorator:
    def decorate(function: Any) -> Any:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _period_options(first: str, last: str) -> _Decorator:
    return _options(
        click.option("--from", "first", type=DAY, help=f"The first day.  [default: {first}]"),
        click.option("--to", "last", type=DAY, help=f"The last day, included.  [default: {last}]"),
    )


def _by_option(*choices: str) -> _Decorator:
    return click.option(
        "--by",
        type=click.Choice(choices),
        default=choices[0],
        show_default=True,
        help="What a row stands for.",
    )


def _output_options(*more_formats: str) -> _Decorator:
    return _options(
        click.option(
            "--format",
            "output_format",
            type=click.Choice(["table", "csv", "json", "xlsx", *more_formats]),
            help="How to print the data.  [default: as the name of --out ends, or else table]",
        ),
        click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file."),
    )


_place_options = _options(
    click.option("--screen", "screens", multiple=True, help="Only this screen. May be repeated."),
    click.option("--venue", "venues", multiple=True, help="Only this venue. May be repeated."),
    click.option("--city", "cities", multiple=True, help="Only this city. May be repeated."),
)
_month_to_date_options = _period_options("the first of the last day's month", "today")


def _month_to_date(warehouse: "Warehouse", first: date | None, last: date | None) -> tuple[date, date]:
    from proofplay_dagster.days import today

    last = last or max(today(warehouse.zone), first or date.min)
    first = first or last.replace(day=1)
    check_period(first, last)
    return first, last


@click.group()
def command() -> None:
    """Print a report, or save it as a file.

    Each states its time zone, how fresh it is, and whether it is provisional.
    """


@command.command()
@click.argument("order")
@_period_options("the flight's first, or the first airing's", "the flight's last, or the last airing's")
@_by_option("day", "screen", "content", "window", "venue", "city", "month", "order")
@_place_options
@_output_options("pdf")
@click.option(
    "--language", type=click.Choice(["pt", "en"]), default="pt", show_default=True, help="Of the PDF."
)
def proof(
    order: str,
    first: date | None,
    last: date | None,
    by: str,
    output_format: str | None,
    out: Path | None,
    language: str,
    **chosen: tuple[str, ...],
) -> None:
    """An order's proof of play. The PDF, for the advertiser, has every breakdown but the windows."""
    from proofplay_dagster.catalog.places import Places
    from proofplay_dagster.reports import proof
    from proofplay_dagster.warehouse.connect import open_warehouse

    destination = _Destination.of(output_format, out, "pdf")
    check_period(first or date.min, last or date.max)
    with open_warehouse() as warehouse:
        if destination.format == "pdf":
            from proofplay_dagster.reports.pdf import document

            destination.send_bytes(document.render(warehouse, order, first, last, language, Places(**chosen)))
        else:
            destination.send(proof.report(warehouse, order, first, last, by, Places(**chosen)))


@command.command()
@_month_to_date_options
@_by_option("screen", "venue", "venue_type", "city", "day", "hour", "hour_of_week")
@_place_options
@_output_options()
def occupancy(
    first: date | None,
    last: date | None,
    by: str,
    output_format: str | None,
    out: Path | None,
    **chosen: tuple[str, ...],
) -> None:
    """Paid, house and empty time against opening hours."""
    from proofplay_dagster.catalog.places import Places
    from proofplay_dagster.reports import occupancy
    from proofplay_dagster.warehouse.connect import open_warehouse

    destination = _Destination.of(output_format, out)
    with open_warehouse() as warehouse:
        period = _month_to_date(warehouse, first, last)
        destination.send(occupancy.report(warehouse, *period, by, Places(**chosen)))


@command.command()
@_period_options("the last day", "today")
@click.option("--kind", "kinds", type=click.Choice(KINDS), multiple=True, help="Only this kind of gap.")
@click.option("--order", default="", help="Only the gaps that affect this order, and what it has at stake.")
@_place_options
@_output_options()
def gaps(
    first: date | None,
    last: date | None,
    kinds: tuple[str, ...],
    order: str,
    output_format: str | None,
    out: Path | None,
    **chosen: tuple[str, ...],
) -> None:
    """The gap map: what is missing on which screen, when and why. Its estimates are never billed."""
    from proofplay_dagster.catalog.places import Places
    from proofplay_dagster.reports.gaps import report
    from proofplay_dagster.warehouse.connect import open_warehouse

    destination = _Destination.of(output_format, out)
    with open_warehouse() as warehouse:
        _, last = _month_to_date(warehouse, first, last)
        destination.send(report(warehouse, first or last, last, Places(**chosen), kinds, order))


@command.command()
@_period_options("the last day", "today")
@_output_options()
def pacing(first: date | None, last: date | None, output_format: str | None, out: Path | None) -> None:
    """Each live order's projected finish, as of the last day. Those that need attention come first."""
    from proofplay_dagster.reports import pacing
    from proofplay_dagster.warehouse.connect import open_warehouse

    destination = _Destination.of(output_format, out)
    with open_warehouse() as warehouse:
        _, last = _month_to_date(warehouse, first, last)
        destination.send(pacing.report(warehouse, first or last, last))


@command.command()
@_month_to_date_options
@_by_option("seller", "order")
@_output_options()
def sellers(
    first: date | None, last: date | None, by: str, output_format: str | None, out: Path | None
) -> None:
    """Each seller's delivered revenue and fulfilment."""
    from proofplay_dagster.reports import sellers
    from proofplay_dagster.warehouse.connect import open_warehouse

    destination = _Destination.of(output_format, out)
    with open_warehouse() as warehouse:
        destination.send(sellers.report(warehouse, *_month_to_date(warehouse, first, last), by))
