"""The invoices of an open month, as a close would write them now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from proofplay_dagster.billing import adjustments, closes, credits, delivery, issued, scope
from proofplay_dagster.billing.adjustments import Adjustment
from proofplay_dagster.billing.closes import Close, Earlier
from proofplay_dagster.billing.contracts import Contract
from proofplay_dagster.billing.issued import EarlierDelivery
from proofplay_dagster.catalog import terms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import invoices, pricing
from proofplay_verify.invoices import Credit, Invoice, Invoiced, ItemRow
from proofplay_verify.months import Month
from proofplay_verify.pricing import NO_MONEY, PricedDay


@dataclass(frozen=True)
class Draft:
    month: Month
    batch: int  # The last loaded, though the summaries may be behind it.
    catalog_version: int
    invoices: list[Invoice]  # In order of `order_id`.
    earlier_deliveries: list[EarlierDelivery]  # New since the last close.
    earlier: Earlier
    question: str  # Asks for `earlier`, if it is needed. Until then, earlier plays are shown as billed.
    contracts: Mapping[str, Contract] = field(repr=False)  # Of the orders that can have an invoice.
    priced: Mapping[str, Sequence[PricedDay]] = field(repr=False, compare=False)

    def item_rows(self) -> dict[str, list[ItemRow]]:
        """Each invoice's rows, by order."""
        order_ids = (invoice.order_id for invoice in self.invoices)
        return {
            order_id: invoices.item_rows(self.month, self.contracts[order_id], self.priced[order_id])
            for order_id in order_ids
        }


def preview(
    warehouse: Warehouse,
    month: Month,
    earlier: Earlier = "",
    *,
    by_day: bool = False,
    only: str | None = None,
    credited: Mapping[str, Sequence[Credit]] | None = None,
) -> Draft:
    """Draw the invoices up from the summaries as they stand. Nothing is written.

    With `by_day` it prices each day of the summaries themselves, as a close does. Without it, the rollups
    give the same figures sooner. With `only`, the draft has no other order. `credited` stands in for the
    month's entries, to show what another would do.
    """
    batch, version = batches.progress(warehouse).loaded, terms.current_version(warehouse)
    if (ledger := closes.ledger(warehouse)) and month <= ledger[-1].month:
        raise ProofplayError(_why_not_open(month, ledger))
    if credited is None:
        orders = scope.orders(warehouse, month, batch, version, only=only)
        credited = credits.of_month(warehouse, month)
    else:
        orders = scope.billable_contracts(warehouse, month, version, only)
    if orphans := sorted(name for name in credited.keys() - orders.keys() if only in (None, name)):
        raise ProofplayError(
            f"Entry {credited[orphans[0]][0].number} is for order {orphans[0]!r}, which has left the "
            "catalogue. Load the order again, or take the entry back with `proofplay invoice withdraw`."
        )
    first = ledger[0].month if ledger else month
    if by_day:
        deliveries = delivery.of_orders(warehouse, month.last_day, orders)
    else:
        cuts = (first.first_day, month.first_day)
        deliveries = delivery.in_runs(warehouse, version, month.last_day, orders, lambda _: cuts)
    priced = delivery.price_all(orders, deliveries, month.last_day)

    unrecorded: list[EarlierDelivery] = []
    if is_ahead(month, ledger):
        # The open months before it will have invoices of their own, and are no adjustment.
        invoiced = {
            order_id: [_as_invoiced(_delivered_before(order_id, days, month), month.previous)]
            for order_id, days in priced.items()
        }
    else:
        invoiced = issued.invoiced(warehouse, month)
        unrecorded = _unrecorded(priced, first, issued.earlier_deliveries(warehouse, month))
    if not earlier and ledger and ledger[0].earlier == "bill":
        earlier = "bill"  # No other system has billed anything, so there is nothing to ask again.
    if earlier == "settled":
        for settled in unrecorded:
            invoiced.setdefault(settled.order_id, []).append(_as_invoiced(settled, month))

    drawn = (
        invoices.draw_up(
            month, orders[order_id], days, invoiced.get(order_id, ()), credited.get(order_id, ())
        )
        for order_id, days in priced.items()
    )
    must_ask = not earlier and any(row.amount or row.discount or not ledger for row in unrecorded)
    question = _question(unrecorded, first) if must_ask else ""
    return Draft(
        month, batch, version, list(filter(None, drawn)), unrecorded, earlier, question, orders, priced
    )


def is_ahead(month: Month, ledger: Sequence[Close]) -> bool:
    """Whether another open month has to be closed before this one."""
    return bool(ledger) and month > ledger[-1].month.next


def explain_adjustments(warehouse: Warehouse, draft: Draft) -> dict[str, list[Adjustment]]:
    """By order, the months that the adjustments are for. The draft must have been priced `by_day`."""
    ledger = closes.ledger(warehouse)
    first = ledger[0].month if ledger else draft.month
    billed, unsplit = issued.billed_by_month(warehouse, [invoice.order_id for invoice in draft.invoices])
    return {
        invoice.order_id: adjustments.explain(
            invoice,
            draft.priced[invoice.order_id],
            billed[invoice.order_id],
            unsplit.get(invoice.order_id, first),
        )
        for invoice in draft.invoices
    }


def _why_not_open(month: Month, ledger: list[Close]) -> str:
    if month < ledger[0].month:
        return f"{month} comes before the first closed month, {ledger[0].month}, and has no invoices."
    return f"{month} is closed. See `proofplay invoice show {month}`."


def _delivered_before(order_id: str, priced: Sequence[PricedDay], month: Month) -> EarlierDelivery:
    days = [day for day in priced if day.day < month.first_day]
    return EarlierDelivery(
        order_id,
        sum(day.plays for day in days),
        pricing.billed_units(days),
        pricing.due(days, month.first_day),
        pricing.discount(days, month.first_day),
    )


def _as_invoiced(delivered: EarlierDelivery, month: Month) -> Invoiced:
    return Invoiced(None, str(month), delivered.billed_units, delivered.amount, delivered.discount)


def _unrecorded(
    priced: Mapping[str, Sequence[PricedDay]], first: Month, recorded: Mapping[str, EarlierDelivery]
) -> list[EarlierDelivery]:
    """What the orders delivered before the first closed month, beyond what earlier closes have recorded."""
    unrecorded = []
    for order_id, days in priced.items():
        now, old = _delivered_before(order_id, days, first), recorded.get(order_id, EarlierDelivery(order_id))
        figures = ("plays", "billed_units", "amount", "discount")
        new = replace(now, **{name: getattr(now, name) - getattr(old, name) for name in figures})
        if new != EarlierDelivery(order_id):
            unrecorded.append(new)
    return unrecorded


def _question(unrecorded: list[EarlierDelivery], first: Month) -> str:
    plays, amount = sum(row.plays for row in unrecorded), sum((row.amount for row in unrecorded), NO_MONEY)
    return (
        f"Billable plays from before {first}, the first month of these books, are on no invoice yet "
        f"(plays: {plays:,}; orders: {len(unrecorded):,}; worth {amount:,}). Close with `--earlier bill` "
        "to bill them as an adjustment, or with `--earlier settled` if another system has billed them."
    )
