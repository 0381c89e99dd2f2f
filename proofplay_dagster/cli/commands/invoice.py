"""`proofplay invoice`: previewing, closing and proving a month's invoices."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import click

from proofplay_dagster.billing.months import Month
from proofplay_dagster.cli.output import format_option, print_object, print_rows, printable, say
from proofplay_dagster.errors import ProofplayError

if TYPE_CHECKING:
    from proofplay_dagster.billing.closes import Close, Earlier
    from proofplay_dagster.billing.invoices import Invoice
    from proofplay_dagster.billing.readiness import Readiness
    from proofplay_dagster.warehouse.client import Warehouse

_NOT_IN_TABLE = ("month", "tax_id", "seller", "makes_good", "rates")


def parse_month(text: str) -> Month:
    try:
        return Month.parse(text)
    except ProofplayError as error:
        raise ValueError(str(error)) from None


def parse_money(text: str) -> Decimal:
    if not re.fullmatch(r"[0-9]+(\.[0-9]{1,2})?", text):
        raise ValueError(
            f"{text!r} is not an amount such as 1250.00: a point before the cents, and no other mark."
        )
    return Decimal(text)


_month_argument = click.argument("month", metavar="YYYY-MM", type=parse_month)
_reason_option = click.option("--reason", required=True, help="Why. The advertiser sees it in the evidence.")
_earlier_option = click.option(
    "--earlier",
    type=click.Choice(["bill", "settled"]),
    help="For billable plays from before the first closed month: bill them, or leave them to another system.",
)


@click.group()
def command() -> None:
    """Preview, close and prove a month's invoices."""


@command.command()
@_month_argument
@_earlier_option
@format_option
def preview(month: Month, earlier: "Earlier | None", output_format: str) -> None:
    """Show a month's amounts as they stand, and whether it is safe to close. Changes nothing."""
    from proofplay_dagster.billing import closes, drafts, issued, readiness

    with _warehouse() as warehouse:
        if close := closes.find(warehouse, month):
            _print_invoices(warehouse, issued.invoices(warehouse, month), month, output_format)
            say(_closed(close))
            return
        draft = drafts.preview(warehouse, month, earlier or "")
        _print_invoices(warehouse, draft.invoices, month, output_format)
        say(f"These are provisional. Days are counted in {warehouse.zone.key}.")
        ready = readiness.assess_readiness(warehouse, draft)
    for concern in ready.concerns:
        what = " ".join(
            filter(None, (concern.kind.replace("_", " "), concern.reason and f"({concern.reason})"))
        )
        count = "unknown" if concern.count is None else f"{concern.count:,}"
        money = "no price to go by" if concern.at_stake is None else f"about {concern.at_stake:,} at stake"
        say(f"  {concern.unit.capitalize()} {what}: {count}; {money}. {concern.mostly}".rstrip())
    say(_verdict(ready, month))


@command.command("readiness")
@_month_argument
@format_option
def show_readiness(month: Month, output_format: str) -> None:
    """List what is missing or unbilled in an open month, and the money at stake in each."""
    from proofplay_dagster.billing import drafts, readiness

    with _warehouse() as warehouse:
        ready = readiness.assess_readiness(warehouse, drafts.preview(warehouse, month))
    print_rows([asdict(concern) for concern in ready.concerns], output_format)
    say(_verdict(ready, month))


@command.command()
@_month_argument
@_earlier_option
@format_option
def close(month: Month, earlier: "Earlier | None", output_format: str) -> None:
    """Bring everything up to date, then number and freeze a month's invoices. It cannot be undone."""
    from proofplay_dagster.billing import closing
    from proofplay_dagster.defs import invoices
    from proofplay_dagster.runs import runner

    with _warehouse() as warehouse:
        closed = closing.close(
            warehouse, month, sync=lambda own: runner.sync(own, say), earlier=earlier or ""
        )
        _print_invoices(warehouse, closed.invoices, month, output_format)
        say("Nothing was changed. " * closed.already + _closed(closed.close))
        if invoices.months.has_partition_key(str(month)):
            with runner.runner(warehouse) as jobs:
                jobs.run(invoices.invoices_job.name, str(month))


@command.command()
@_month_argument
@click.argument("order", required=False)
@format_option
def show(month: Month, order: str | None, output_format: str) -> None:
    """Print a closed month's invoices, or one order's."""
    from proofplay_dagster.billing import closes, issued

    with _warehouse() as warehouse:
        found = (
            issued.invoices(warehouse, month) if order is None else [issued.invoice(warehouse, month, order)]
        )
        _print_invoices(warehouse, found, month, output_format)
        say(_closed(closes.require(warehouse, month)))


@command.command()
@_month_argument
@click.option(
    "--format", "output_format", type=click.Choice(["table", "csv", "json"]), default="csv", show_default=True
)
def export(month: Month, output_format: str) -> None:
    """Print a closed month for the accounting system."""
    from proofplay_dagster.billing import accounting

    with _warehouse() as warehouse:
        print_rows(rows := accounting.rows(warehouse, month), output_format)
    if not rows:
        say(f"No order has an invoice for {month}.")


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
@click.argument("amount", type=parse_money)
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
@click.option("--adjustment", is_flag=True, help="Only what the invoice charges for earlier months.")
@_reason_option
@format_option
def waive(month: Month, order: str, adjustment: bool, reason: str, output_format: str) -> None:
    """Forgo what an order's invoice for an open month comes to at its close."""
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
    """Take back a credit or a waiver whose month is still open."""
    from proofplay_dagster.billing import credits

    with _warehouse() as warehouse:
        print_object(asdict(credits.withdraw(warehouse, number, reason)), output_format)


@command.command("credits")
@format_option
def list_credits(output_format: str) -> None:
    """List every credit, waiver and withdrawal, with its reason and author."""
    from proofplay_dagster.billing import credits

    with _warehouse() as warehouse:
        print_rows(rows := [asdict(entry) for entry in credits.entries(warehouse)], output_format)
    if not rows:
        say("No credit or waiver has been entered.")


def _warehouse() -> AbstractContextManager["Warehouse"]:
    from proofplay_dagster.warehouse.connect import open_warehouse

    return open_warehouse()


def _print_invoices(
    warehouse: "Warehouse", invoices: Sequence["Invoice"], month: Month, output_format: str
) -> None:
    from proofplay_dagster.gaps.make_goods import listing

    rows = [asdict(invoice) for invoice in invoices]
    if output_format == "table":
        rows = [{name: row[name] for name in row if name not in _NOT_IN_TABLE} for row in rows]
    print_rows(rows, output_format)
    if not invoices:
        say(f"No order has an invoice for {month}.")
        return
    for invoice in invoices if output_format == "table" else ():
        if invoice.rates and (";" in invoice.rates or not invoice.rates.endswith(f" {invoice.unit_price:f}")):
            say(f"{invoice.order_id!r} changed its price in this month. It bills {invoice.rates}.")
        if invoice.credits and invoice.payable < 0:
            say(f"{invoice.order_id!r} has credits above its total, so it is owed {-invoice.payable:,}.")
        if invoice.makes_good:
            say(f"{invoice.order_id!r} makes good {invoice.makes_good!r}.")
    for make_good in listing.on_invoices(warehouse, month, {invoice.order_id for invoice in invoices}):
        say(printable(" ".join(make_good.notes())))
    say(f"Invoices for {month}: {len(invoices):,}. Payable in all: {sum(own.payable for own in invoices):,}.")


def _closed(close: "Close") -> str:
    return (
        f"{close.month} was closed by {close.closed_by} at {close.closed_at.isoformat(timespec='seconds')}, "
        f"as of batch {close.batch} and catalogue version {close.catalog_version}."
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
