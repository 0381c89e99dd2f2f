"""Which earlier months an invoice's adjustment is for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from proofplay_verify import pricing
from proofplay_verify.invoices import Invoice
from proofplay_verify.months import Month
from proofplay_verify.pricing import NO_MONEY, NO_UNITS, PricedDay


@dataclass(frozen=True)
class Adjustment:
    """By how much a month, as known now, differs from what the order's invoices have billed for it."""

    for_month: Month
    and_before: bool  # It is for all months up to that one, which cannot be told apart.
    billed_units: Decimal
    amount: Decimal


def explain(
    invoice: Invoice,
    priced: Sequence[PricedDay],
    billed: Mapping[Month, tuple[Decimal, Decimal]],
    since: Month,
) -> list[Adjustment]:
    """Split an invoice's adjustment and late units by month.

    `billed` has the units and the money that earlier invoices billed for each month from `since` on.
    Whatever those months do not account for belongs to the time before them.
    """
    months = {*billed, *(Month.containing(day.day) for day in priced)}
    rows = []
    for month in sorted(month for month in months if since <= month < Month.parse(invoice.month)):
        units, amount = billed.get(month, (NO_UNITS, NO_MONEY))
        units_now = pricing.billed_units(day for day in priced if day.day in month)
        rows.append(
            Adjustment(month, False, pricing.plain(units_now - units), pricing.amount(priced, month) - amount)
        )
    before = Adjustment(
        since.previous,
        True,
        pricing.plain(invoice.late_units - sum(row.billed_units for row in rows)),
        invoice.adjustment - sum(row.amount for row in rows),
    )
    return [row for row in (before, *rows) if row.billed_units or row.amount]
