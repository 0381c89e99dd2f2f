"""`proofplay make-good`: compensating an order for its gaps."""

from contextlib import AbstractContextManager
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import click

from proofplay_dagster.cli.options import AMOUNT, DAY, MONTH, check_period, combined
from proofplay_dagster.cli.output import format_option, print_object, print_rows, printable, say
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_verify.months import Month

if TYPE_CHECKING:
    from proofplay_dagster.gaps.make_goods.grants import Grant
    from proofplay_dagster.gaps.make_goods.shortfall import Shortfall
    from proofplay_dagster.warehouse.client import Warehouse


_gap_options = combined(
    click.argument("order"),
    click.option("--from", "first", type=DAY, help="The gaps' first day.  [default: the flight's]"),
    click.option("--to", "last", type=DAY, help="The gaps' last day.  [default: the flight's, or today]"),
    click.option("--screen", "screens", multiple=True, help="Only this screen's gaps."),
    click.option("--venue", "venues", multiple=True, help="Only this venue's gaps."),
    click.option("--city", "cities", multiple=True, help="Only this city's gaps."),
    click.option("--kind", "kinds", type=click.Choice(KINDS), multiple=True, help="Only gaps of this kind."),
    format_option,
)


_reason_option = click.option("--reason", required=True, help="Why. The advertiser sees it.")
_yes_option = click.option("--yes", is_flag=True, help="Grant it without asking.")


@click.group()
def command() -> None:
    """Compensate an order for its gaps, with a credit or with free airtime."""


@command.command("shortfall")
@_gap_options
@click.option(
    "--by",
    type=click.Choice(["gap", "item", "order"]),
    default="gap",
    show_default=True,
    help="What a row stands for.",
)
def show_shortfall(output_format: str, by: str, **chosen: Any) -> None:
    """List the gaps that explain an order's shortfall, and have not been made good. Changes nothing."""
    with _warehouse() as warehouse:
        shortfall = _shortfall(warehouse, **chosen)
    rows = {"gap": shortfall.gaps, "item": shortfall.item_rows(), "order": [shortfall.facts()]}[by]
    print_rows(rows, output_format)
    _explain(shortfall)


@command.command()
@_gap_options
@_reason_option
@click.option("--amount", type=AMOUNT, help="Less than the shortfall's value.")
@click.option("--month", type=MONTH, help="[default: the last gap's, or the first open]")
@_yes_option
def credit(
    output_format: str, reason: str, amount: Decimal | None, month: Month | None, yes: bool, **chosen: Any
) -> None:
    """Grant a credit for the shortfall that the gaps explain."""
    from proofplay_dagster.gaps.make_goods import granting

    with _warehouse() as warehouse:
        shortfall = _grantable(warehouse, chosen)
        month = month or granting.month_for(warehouse, shortfall)
        amount = shortfall.value if amount is None else amount
        _confirm(f"Credit {amount:,} on the invoice for {month}?", yes)
        _print_grant(warehouse, granting.credit(warehouse, shortfall, reason, amount, month), output_format)


@command.command()
@_gap_options
@_reason_option
@click.option("--starts-on", type=DAY, required=True, help="The first day of the free airtime.")
@click.option("--ends-on", type=DAY, required=True, help="Its last day.")
@click.option("--id", "new_id", default="", help="The new order's id.  [default: ORDER-MG and a number]")
@click.option(
    "--book", multiple=True, help="Book it on this screen. May be repeated.  [default: the order's places]"
)
@_yes_option
def airtime(
    output_format: str,
    reason: str,
    starts_on: date,
    ends_on: date,
    new_id: str,
    book: tuple[str, ...],
    yes: bool,
    **chosen: Any,
) -> None:
    """Add a make-good order, at price 0, for the shortfall that the gaps explain."""
    from proofplay_dagster.gaps.make_goods import granting

    if ends_on < starts_on:
        raise click.UsageError(f"--ends-on ({ends_on}) is before --starts-on ({starts_on}).")
    with _warehouse() as warehouse:
        shortfall = _grantable(warehouse, chosen)
        _confirm(f"Grant {shortfall.explained:,} free {shortfall.unit} from {starts_on} to {ends_on}?", yes)
        grant = granting.airtime(warehouse, shortfall, reason, starts_on, ends_on, new_id, book)
        _print_grant(warehouse, grant, output_format)
    say(printable(f"Schedule it on the players as order {grant.airtime}."))


@command.command("list")
@click.argument("order", default="")
@format_option
def list_all(order: str, output_format: str) -> None:
    """List the make-goods that stand, and how much of their gaps late lines have filled."""
    from proofplay_dagster.gaps.make_goods import listing

    with _warehouse() as warehouse:
        make_goods = listing.make_goods(warehouse, order)
    print_rows([make_good.row() for make_good in make_goods], output_format)
    for make_good in make_goods:
        for note in make_good.notes()[1:]:
            say(printable(note))
    if not make_goods:
        say("No make-good stands.")


def _warehouse() -> AbstractContextManager["Warehouse"]:
    from proofplay_dagster.warehouse.connect import open_warehouse

    return open_warehouse()


def _shortfall(
    warehouse: "Warehouse",
    order: str,
    first: date | None,
    last: date | None,
    kinds: tuple[str, ...],
    **places: tuple[str, ...],
) -> "Shortfall":
    from proofplay_dagster.catalog.places import Places
    from proofplay_dagster.gaps.make_goods import shortfall

    check_period(first or date.min, last or date.max)
    return shortfall.assess(warehouse, order, first, last, Places(**places), kinds)


def _grantable(warehouse: "Warehouse", chosen: dict[str, Any]) -> "Shortfall":
    from proofplay_dagster.gaps.make_goods import granting
    from proofplay_dagster.runs import runner

    runner.sync(warehouse, say)  # Lines that wait in the broker may fill the very gaps.
    shortfall = _shortfall(warehouse, **chosen)
    granting.check(shortfall)
    _explain(shortfall)
    return shortfall


def _explain(shortfall: "Shortfall") -> None:
    for message in (shortfall.summary(), shortfall.charges(), *shortfall.warnings):
        say(printable(message))


def _confirm(question: str, yes: bool) -> None:
    if not yes:
        click.confirm(question, abort=True, err=True)


def _print_grant(warehouse: "Warehouse", grant: "Grant", output_format: str) -> None:
    from proofplay_dagster.gaps.make_goods import listing

    print_object(listing.as_it_stands(warehouse, grant).row(), output_format)
