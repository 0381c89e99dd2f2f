"""`proofplay invoice`: previewing, closing and proving a month's invoices."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from proofplay_dagster.cli import backing_up, invoice_pack
from proofplay_dagster.cli.options import AMOUNT, MONTH
from proofplay_dagster.cli.output import format_option, print_object, print_rows, printable, say
from proofplay_dagster.errors import ProofplayError
from proofplay_verify.months import Month

if TYPE_CHECKING:
    from proofplay_dagster.billing.closes import Close, Earlier
    from proofplay_dagster.billing.drafts import Draft
    from proofplay_dagster.reports.readiness import Readiness
    from proofplay_dagster.warehouse.client import Warehouse
    from proofplay_verify.invoices import Invoice, ItemRow

# A table has to fit a terminal, so it leaves out the other fields, and those of these that no invoice fills.
_IN_TABLE = (
    *(
        "number",
        "order_id",
        "advertiser",
        "billable_plays",
        "bonus_units",
        "late_units",
        "amount",
        "adjustment",
    ),
    *("total", "discount", "charges", "credits", "payable", "due_on", "rates"),
)
_ALWAYS_IN_TABLE = ("billable_plays", "amount", "adjustment", "total", "payable")
_KINDS = {"without_audience": "of cpm items that have no audience, so that each fell back to 1 impression"}

_month_argument = click.argument("month", metavar="YYYY-MM", type=MONTH)
_by_option = click.option(
    "--by",
    type=click.Choice(["invoice", "item"]),
    default="invoice",
    show_default=True,
    help="What a row is.",
)
_reason_option = click.option("--reason", required=True, help="Why. The advertiser sees it in the evidence.")
_earlier_option = click.option(
    "--earlier",
    type=click.Choice(["bill", "settled"]),
    help="For billable plays from before the first closed month: bill them, or leave them to another system.",
)


@click.group()
def command() -> None:
    """Preview, close and prove a month's invoices."""


command.add_command(invoice_pack.command)


@command.command()
@_month_argument
@_earlier_option
@_by_option
@format_option
def preview(month: Month, earlier: "Earlier | None", by: str, output_format: str) -> None:
    """Show a month's amounts as they stand, and whether it is safe to close. Changes nothing."""
    from proofplay_dagster.billing import closes, drafts

    with _warehouse() as warehouse:
        if closes.find(warehouse, month):
            _show(warehouse, month, None, by, output_format)
            return
        draft = drafts.preview(warehouse, month, earlier or "")
        item_rows = draft.item_rows() if by == "item" else None
        _print_invoices(warehouse, draft.invoices, month, output_format, item_rows)
        say(f"These are provisional. Days are counted in {warehouse.zone.key}.")
        _say_outstanding(warehouse, draft)


@command.command("readiness")
@_month_argument
@format_option
def show_readiness(month: Month, output_format: str) -> None:
    """List what is missing or unbilled in an open month, and the money at stake in each."""
    from proofplay_dagster.billing import drafts

    with _warehouse() as warehouse:
        ready = _readiness(warehouse, drafts.preview(warehouse, month))
    print_rows([asdict(concern) for concern in ready.concerns], output_format)
    say(_verdict(ready, month))


@command.command()
@_month_argument
@_earlier_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask first. Only a terminal is ever asked.")
@click.option(
    "--last-number",
    type=click.IntRange(0, 10**15),
    help="The highest invoice number ever issued. The first close after a restore needs it.",
)
@format_option
def close(
    month: Month, earlier: "Earlier | None", yes: bool, last_number: int | None, output_format: str
) -> None:
    """Bring everything up to date and check the books, then number and freeze a month's invoices.

    It cannot be undone.
    """
    from proofplay_dagster.billing import closing
    from proofplay_dagster.runs import runner
    from proofplay_dagster.warehouse.connect import refuse_if_unused

    with _warehouse() as warehouse:
        refuse_if_unused(warehouse)
        closed = closing.close(
            warehouse,
            month,
            sync=lambda warehouse: runner.sync(warehouse, say),
            earlier=earlier or "",
            last_number=last_number,
            confirm=partial(_confirm, warehouse, month, earlier or "", ask=not yes and _is_terminal()),
        )
        _print_invoices(warehouse, closed.invoices, month, output_format)
        say("Nothing was changed. " * closed.already + _closed(closed.close))
        backing_up.after_close(warehouse)
        runner.record_close(warehouse, month)


@command.command()
@_month_argument
@click.argument("order", required=False)
@_by_option
@format_option
def show(month: Month, order: str | None, by: str, output_format: str) -> None:
    """Print a closed month's invoices, or one order's."""
    with _warehouse() as warehouse:
        _show(warehouse, month, order, by, output_format)


@command.command()
@_month_argument
@_by_option
@click.option("--language", type=click.Choice(["en", "pt"]), default="en", show_default=True)
@click.option(
    "--format", "output_format", type=click.Choice(["table", "csv", "json"]), default="csv", show_default=True
)
def export(month: Month, by: str, language: str, output_format: str) -> None:
    """Print a closed month for the accounting system. By item, the rows add up to what is payable."""
    from proofplay_dagster.billing import accounting
    from proofplay_dagster.translation.language import Language

    with _warehouse() as warehouse:
        rows = accounting.rows(warehouse, month, Language(language), by)
    if not rows:
        say(f"No order has an invoice for {month}.")
    if output_format == "csv":
        click.echo(accounting.as_csv(rows, Language(language)).encode(), nl=False)
    else:
        print_rows(rows, output_format)


@command.command()
@_month_argument
@click.argument("order")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="Such as evidence.jsonl.gz.")
def evidence(month: Month, order: str, out: Path) -> None:
    """Write the lines behind an invoice, signed. `proofplay verify` recounts them."""
    from proofplay_dagster.billing.evidence import export

    with _warehouse() as warehouse:
        written = export.save(warehouse, month, order, out)
    say(f"Wrote {out}: invoice {written.header.invoice.number} and its lines ({written.lines:,}), signed.")


@command.command()
@_month_argument
def check(month: Month) -> None:
    """Recount a closed month's invoices from the lines. Exits 1 if one differs."""
    from proofplay_dagster.billing import audit

    with _warehouse() as warehouse:
        problems = audit.problems(warehouse, month)
    for problem in problems:
        say(problem)
    if problems:
        raise SystemExit(1)
    say(f"Each invoice of {month} equals the lines as of its close.")


@command.command()
@_month_argument
@click.argument("order")
@click.argument("amount", type=AMOUNT)
@_reason_option
@format_option
def credit(month: Month, order: str, amount: Decimal, reason: str, output_format: str) -> None:
    """Take an amount off an order's invoice for an open month."""
    from proofplay_dagster.billing import credits

    with _warehouse() as warehouse:
        print_object(asdict(credits.credit(warehouse, month, order, amount, reason)), output_format)


@command.command()
@_month_argument
@click.argument("order")
@click.argument("amount", type=AMOUNT)
@_reason_option
@format_option
def charge(month: Month, order: str, amount: Decimal, reason: str, output_format: str) -> None:
    """Add a fee to an order's invoice for an open month."""
    from proofplay_dagster.billing import credits

    with _warehouse() as warehouse:
        print_object(asdict(credits.charge(warehouse, month, order, amount, reason)), output_format)


@command.command()
@_month_argument
@click.argument("order")
@click.option("--adjustment", is_flag=True, help="Only what the invoice charges for earlier months.")
@_reason_option
@format_option
def waive(month: Month, order: str, adjustment: bool, reason: str, output_format: str) -> None:
    """Forgo what an order's invoice for an open month comes to at its close, net of the discount."""
    from proofplay_dagster.billing import credits

    with _warehouse() as warehouse:
        entry = credits.waive(warehouse, month, order, reason, adjustment_only=adjustment)
    print_object({**asdict(entry), "amount": None}, output_format)
    say(f"Its amount is whatever the close finds. `proofplay invoice preview {month}` shows it so far.")


@command.command()
@click.argument("number", type=int)
@click.option("--reason", required=True, help="Why.")
@format_option
def withdraw(number: int, reason: str, output_format: str) -> None:
    """Take back a credit, a charge or a waiver whose month is still open."""
    from proofplay_dagster.billing import credits

    with _warehouse() as warehouse:
        print_object(asdict(credits.withdraw(warehouse, number, reason)), output_format)


@command.command("credits")
@format_option
def list_credits(output_format: str) -> None:
    """List every credit, charge, waiver and withdrawal, with its reason and author."""
    from proofplay_dagster.billing import credits

    with _warehouse() as warehouse:
        print_rows(rows := [asdict(entry) for entry in credits.entries(warehouse)], output_format)
    if not rows:
        say("No credit, charge or waiver has been entered.")


def _warehouse() -> AbstractContextManager["Warehouse"]:
    from proofplay_dagster.warehouse.connect import open_warehouse

    return open_warehouse()


def _show(warehouse: "Warehouse", month: Month, order: str | None, by: str, output_format: str) -> None:
    from proofplay_dagster.billing import closes, issued

    invoices = (
        issued.invoices(warehouse, month) if order is None else [issued.invoice(warehouse, month, order)]
    )
    item_rows = issued.item_rows(warehouse, month) if by == "item" else None
    _print_invoices(warehouse, invoices, month, output_format, item_rows)
    say(_closed(closes.require(warehouse, month)))


def _is_terminal() -> bool:
    return sys.stdin.isatty()


def _confirm(warehouse: "Warehouse", month: Month, earlier: "Earlier", *, ask: bool) -> None:
    from proofplay_dagster.billing import closing, drafts

    draft = drafts.preview(warehouse, month, earlier)
    closing.refuse_if_undecided(draft)
    _say_outstanding(warehouse, draft)
    question = f"{_totals(draft.invoices, month)} Close the month? It cannot be undone."
    if ask and not click.confirm(question, err=True):
        raise ProofplayError("Nothing was closed.")


def _readiness(warehouse: "Warehouse", draft: "Draft") -> "Readiness":
    from proofplay_dagster.reports import readiness

    return readiness.assess_readiness(warehouse, draft)


def _say_outstanding(warehouse: "Warehouse", draft: "Draft") -> None:
    ready = _readiness(warehouse, draft)
    for concern in ready.concerns:
        what = _KINDS.get(concern.kind, concern.kind.replace("_", " "))
        what += f" ({concern.reason})" if concern.reason else ""
        count = "unknown" if concern.count is None else f"{concern.count:,}"
        money = "no price to go by" if concern.at_stake is None else f"about {concern.at_stake:,} at stake"
        say(printable(f"  {concern.unit.capitalize()} {what}: {count}; {money}. {concern.mostly}".rstrip()))
    say(_verdict(ready, draft.month))


def _print_invoices(
    warehouse: "Warehouse",
    invoices: Sequence["Invoice"],
    month: Month,
    output_format: str,
    item_rows: Mapping[str, Sequence["ItemRow"]] | None = None,
) -> None:
    from proofplay_dagster.billing import accounting
    from proofplay_dagster.gaps.make_goods import listing

    if item_rows is not None:
        rows = accounting.item_table(invoices, item_rows)
    else:
        rows = [asdict(invoice) for invoice in invoices]
        if output_format == "table":
            shown = [name for name in _IN_TABLE if name in _ALWAYS_IN_TABLE or any(row[name] for row in rows)]
            rows = [{name: row[name] for name in shown} for row in rows]
    print_rows(rows, output_format)
    if not invoices:
        say(f"No order has an invoice for {month}.")
        return
    for invoice in invoices if output_format == "table" else ():
        if invoice.credits and invoice.payable < 0:
            say(f"{invoice.order_id!r} has credits above its total, so it is owed {-invoice.payable:,}.")
        if invoice.makes_good:
            say(f"{invoice.order_id!r} makes good {invoice.makes_good!r}.")
    for make_good in listing.on_invoices(warehouse, month, {invoice.order_id for invoice in invoices}):
        say(printable(" ".join(make_good.notes())))
    say(_totals(invoices, month))


def _totals(invoices: Sequence["Invoice"], month: Month) -> str:
    payable = sum((invoice.payable for invoice in invoices), Decimal("0.00"))
    return f"Invoices for {month}: {len(invoices):,}. Payable in all: {payable:,}."


def _closed(close: "Close") -> str:
    return (
        f"{close.month} was closed by {close.closed_by} at {close.closed_at.isoformat(timespec='seconds')}, "
        f"as of batch {close.batch} and catalogue version {close.catalog_version}, under rules {close.rules}."
    )


def _verdict(ready: "Readiness", month: Month) -> str:
    if ready.obstacles:
        return " ".join([f"{month} cannot be closed as it is.", *ready.obstacles])
    if ready.safe:
        return f"{month} is safe to close: nothing is known to be missing."
    return (
        f"{month} can be closed, but is not complete. A close first imports and summarizes what is waiting; "
        "whatever becomes billable after it is the next invoice's adjustment."
    )
