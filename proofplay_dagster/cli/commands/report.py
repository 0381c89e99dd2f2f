from datetime import date

import click

from proofplay_dagster.cli.options import DAY, check_period
from proofplay_dagster.cli.output import format_option, print_rows, say
from proofplay_dagster.errors import ProofplayError


@click.group()
def command() -> None:
    """Print a report."""


@command.command()
@click.argument("order")
@click.option("--from", "first", type=DAY, required=True, help="The first day.")
@click.option("--to", "last", type=DAY, required=True, help="The last day, included.")
@click.option(
    "--by",
    type=click.Choice(["day", "screen", "venue", "city", "content", "window"]),
    default="day",
    show_default=True,
)
@click.option("--screen", "screens", multiple=True, help="Only this screen. May be repeated.")
@click.option("--venue", "venues", multiple=True, help="Only this venue. May be repeated.")
@format_option
def proof(
    order: str,
    first: date,
    last: date,
    by: str,
    screens: tuple[str, ...],
    venues: tuple[str, ...],
    output_format: str,
) -> None:
    """An order's proof of play."""
    from proofplay_dagster.catalog import terms
    from proofplay_dagster.reports import airings
    from proofplay_dagster.warehouse.connect import open_warehouse

    check_period(first, last)
    with open_warehouse() as warehouse:
        version = terms.current_version(warehouse)
        rows = airings.count(warehouse, airings.Selection(order, first, last, screens, venues), by, version)
        if not (rows or order in terms.orders(warehouse, version) or airings.has_aired(warehouse, order)):
            raise ProofplayError(f"Order {order} is not in the catalogue and has no airings.")
    print_rows(rows, output_format)
    if not rows:
        say(f"Order {order} has no airings from {first} to {last}.")
