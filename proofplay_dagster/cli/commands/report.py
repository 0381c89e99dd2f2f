"""`proofplay report`: each report, printed or saved."""

from collections.abc import Callable
from datetime import date
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

from proofplay_dagster import days
from proofplay_dagster.cli.destination import Destination
from proofplay_dagster.cli.options import DAY, MONTH, Decorator, check_period, combined
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.reports import choices
from proofplay_verify.months import Month


def _period_options(first: str, last: str) -> Decorator:
    def decorate(function: Callable[..., None]) -> Any:
        @wraps(function)
        def run(**values: Any) -> None:
            check_period(values["first"] or date.min, values["last"] or date.max)
            function(**values)

        return combined(
            click.option("--from", "first", type=DAY, help=f"The first day.  [default: {first}]"),
            click.option("--to", "last", type=DAY, help=f"The last day, included.  [default: {last}]"),
        )(run)

    return decorate


def _by_option(breakdowns: object) -> Decorator:
    return click.option(
        "--by",
        type=click.Choice(get_args(breakdowns)),
        default=get_args(breakdowns)[0],
        show_default=True,
        help="What a row stands for.",
    )


def _to_destination(*more_formats: str) -> Decorator:
    """Turns `--format`, `--out` and `--language` into the command's `destination`."""

    def decorate(function: Callable[..., None]) -> Any:
        @wraps(function)
        def run(output_format: str | None, out: Path | None, language: str | None, **others: object) -> None:
            function(destination=Destination.choose(output_format, out, language, *more_formats), **others)

        return combined(
            click.option(
                "--format",
                "output_format",
                type=click.Choice(["table", "csv", "json", "xlsx", *more_formats]),
                help="How to print the data.  [default: as the name of --out ends, or else table]",
            ),
            click.option(
                "--out", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file."
            ),
            click.option(
                "--language",
                type=click.Choice(["pt", "en"]),
                help="Of a PDF or a workbook.  [default: pt for a PDF; a workbook has the fields' names]",
            ),
        )(run)

    return decorate


_place_options = combined(
    click.option("--screen", "screens", multiple=True, help="Only this screen. May be repeated."),
    click.option("--venue", "venues", multiple=True, help="Only this venue. May be repeated."),
    click.option("--city", "cities", multiple=True, help="Only this city. May be repeated."),
)
_month_to_date_options = _period_options("the first of the last day's month", "today")


@click.group()
def command() -> None:
    """Print a report, or save it as a file.

    Each states its time zone, how fresh it is, and whether it is provisional.
    """


@command.command()
@click.argument("order")
@_period_options("the flight's first, or the first airing's", "the flight's last, or the last airing's")
@click.option("--invoice", "month", type=MONTH, help="This closed month, exactly as its invoice saw it.")
@_by_option(choices.ProofBy)
@_place_options
@_to_destination("pdf")
def proof(
    order: str,
    first: date | None,
    last: date | None,
    month: Month | None,
    by: str,
    destination: Destination,
    **chosen: tuple[str, ...],
) -> None:
    """An order's proof of play. The PDF and the workbook have every breakdown but the windows."""
    from proofplay_dagster.catalog.places import Places
    from proofplay_dagster.reports import proof_sources
    from proofplay_dagster.reports.proof import BREAKDOWNS
    from proofplay_dagster.warehouse.connect import open_warehouse

    if month and (first or last or any(chosen.values())):
        raise click.UsageError(
            "--invoice covers its whole month and every screen, so it takes no days or places."
        )
    breakdowns = (by, *BREAKDOWNS) if destination.format in ("pdf", "xlsx") else (by,)
    with open_warehouse() as warehouse:
        if month:
            gathered = proof_sources.as_invoiced(warehouse, order, month, breakdowns)
        else:
            gathered = proof_sources.gather(warehouse, order, first, last, breakdowns, Places(**chosen))
    destination.send_proof(gathered, by)


@command.command()
@_period_options("today", "a week from the first")
@_by_option(choices.AvailabilityBy)
@_place_options
@_to_destination()
def availability(
    first: date | None, last: date | None, by: str, destination: Destination, **chosen: tuple[str, ...]
) -> None:
    """The open time of days to come, less what orders still need."""
    from proofplay_dagster.catalog.places import Places
    from proofplay_dagster.reports import availability
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        period = choices.week_ahead(days.today(warehouse.zone), first, last)
        destination.send(availability.report(warehouse, *period, by, Places(**chosen)))


@command.command()
@click.option("--month", type=MONTH, required=True, help="Provisional until it is closed.")
@click.option("--owner", help="Only this owner's statement.")
@_to_destination("pdf")
def venues(month: Month, owner: str | None, destination: Destination) -> None:
    """What each building earned, and what its owner is owed. The PDF has a page for each owner."""
    from proofplay_dagster.reports import venues
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        report = venues.report(warehouse, month, owner)
        if destination.format == "pdf":
            from proofplay_dagster.reports.pdf import statements
            from proofplay_dagster.translation.language import Language

            network = venues.issuer(warehouse, month)
            language = Language(destination.language or "pt", network.currency)
            destination.send_bytes(
                statements.render_owners(venues.by_owner(report, month), month, network, language)
            )
        else:
            destination.send(report)


@command.command()
@_month_to_date_options
@_by_option(choices.OccupancyBy)
@_place_options
@_to_destination()
def occupancy(
    first: date | None,
    last: date | None,
    by: str,
    destination: Destination,
    **chosen: tuple[str, ...],
) -> None:
    """Paid, house and empty time against opening hours."""
    from proofplay_dagster.catalog.places import Places
    from proofplay_dagster.reports import occupancy
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        period = choices.month_to_date(days.today(warehouse.zone), first, last)
        destination.send(occupancy.report(warehouse, *period, by, Places(**chosen)))


@command.command()
@_period_options("the last day", "today")
@click.option("--kind", "kinds", type=click.Choice(KINDS), multiple=True, help="Only this kind of gap.")
@click.option("--order", default="", help="Only the gaps that affect this order, and what it has at stake.")
@_place_options
@_to_destination()
def gaps(
    first: date | None,
    last: date | None,
    kinds: tuple[str, ...],
    order: str,
    destination: Destination,
    **chosen: tuple[str, ...],
) -> None:
    """The gap map: what is missing on which screen, when and why. Its estimates are never billed."""
    from proofplay_dagster.catalog.places import Places
    from proofplay_dagster.reports.gaps import report
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        period = choices.one_day(days.today(warehouse.zone), first, last)
        destination.send(report(warehouse, *period, Places(**chosen), kinds, order))


@command.command()
@_period_options("the last day", "today")
@_by_option(choices.PacingBy)
@_to_destination()
def pacing(first: date | None, last: date | None, by: str, destination: Destination) -> None:
    """The projected finish of each order in flight in the period. Those that need attention come first."""
    from proofplay_dagster.reports import pacing
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        period = choices.one_day(days.today(warehouse.zone), first, last)
        destination.send(pacing.report(warehouse, *period, by))


@command.command()
@_month_to_date_options
@_by_option(choices.SellersBy)
@_to_destination()
def sellers(first: date | None, last: date | None, by: str, destination: Destination) -> None:
    """Each seller's delivered revenue and fulfilment, and the revenue still to come in the period."""
    from proofplay_dagster.reports import sellers
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        period = choices.month_to_date(days.today(warehouse.zone), first, last)
        destination.send(sellers.report(warehouse, *period, by))


@command.command()
@_place_options
@_to_destination()
def screens(destination: Destination, **chosen: tuple[str, ...]) -> None:
    """Each screen's last contact, agent version, backlog and clock."""
    from proofplay_dagster.catalog.places import Places
    from proofplay_dagster.reports import screens
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        destination.send(screens.report(warehouse, Places(**chosen)))
