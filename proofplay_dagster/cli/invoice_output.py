"""What the `invoice` commands print: the invoices, and what is outstanding before a close."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from decimal import Decimal
from typing import TYPE_CHECKING

from proofplay_dagster.cli.output import print_rows, printable, say
from proofplay_verify.months import Month

if TYPE_CHECKING:
    from proofplay_dagster.billing.closes import Close
    from proofplay_dagster.reports.readiness import Readiness
    from proofplay_dagster.warehouse.client import Warehouse
    from proofplay_verify.invoices import Invoice, ItemRow

# A table has to fit a terminal, so it leaves out the other fields, and those of these that no invoice fills.
_IN_TABLE = (
    *("number", "order_id", "advertiser", "billable_plays", "bonus_units", "late_units", "amount"),
    *("adjustment", "total", "discount", "charges", "credits", "payable", "due_on", "rates"),
)
_ALWAYS_IN_TABLE = ("billable_plays", "amount", "adjustment", "total", "payable")
_KINDS = {"without_audience": "of cpm items that have no audience, so that each fell back to 1 impression"}


def say_concerns(ready: "Readiness") -> None:
    for concern in ready.concerns:
        what = _KINDS.get(concern.kind, concern.kind.replace("_", " "))
        what += f" ({concern.reason})" if concern.reason else ""
        count = "unknown" if concern.count is None else f"{concern.count:,}"
        money = "no price to go by" if concern.at_stake is None else f"about {concern.at_stake:,} at stake"
        say(printable(f"  {concern.unit.capitalize()} {what}: {count}; {money}. {concern.mostly}".rstrip()))


def print_invoices(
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
    say(describe_totals(invoices, month))


def describe_totals(invoices: Sequence["Invoice"], month: Month) -> str:
    payable = sum((invoice.payable for invoice in invoices), Decimal("0.00"))
    return f"Invoices for {month}: {len(invoices):,}. Payable in all: {payable:,}."


def describe_close(close: "Close") -> str:
    return (
        f"{close.month} was closed by {close.closed_by} at {close.closed_at.isoformat(timespec='seconds')}, "
        f"as of batch {close.batch} and catalogue version {close.catalog_version}, under rules {close.rules}."
    )


def describe_readiness(ready: "Readiness", month: Month) -> str:
    if ready.obstacles:
        return " ".join([f"{month} cannot be closed as it is.", *ready.obstacles])
    if ready.safe:
        return f"{month} is safe to close: nothing is known to be missing."
    return (
        f"{month} can be closed, but is not complete. A close first imports and summarizes what is waiting; "
        "whatever becomes billable after it is the next invoice's adjustment."
    )
