"""The invoices of an open month, as a close would write them now."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from proofplay_dagster.billing import closes, credits, delivery, invoices, issued, pricing, scope
from proofplay_dagster.billing.closes import Close, Earlier
from proofplay_dagster.billing.invoices import Charged, Invoice
from proofplay_dagster.billing.issued import EarlierDelivery
from proofplay_dagster.billing.months import Month
from proofplay_dagster.billing.pricing import NO_MONEY, PricedDay
from proofplay_dagster.catalog import terms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.warehouse.client import Warehouse


@dataclass(frozen=True)
class Draft:
    month: Month
    batch: int  # The last loaded, though the summaries may be behind it.
    catalog_version: int
    invoices: list[Invoice]  # In order of `order_id`.
    earlier_deliveries: list[EarlierDelivery]  # New since the last close.
    earlier: Earlier
    question: str  # Set while they wait for `earlier` to be chosen. Meanwhile they are shown as billed.


def preview(
    warehouse: Warehouse,
    month: Month,
    earlier: Earlier = "",
    *,
    for_close: bool = False,
    only: str | None = None,
) -> Draft:
    """From the summaries as they stand. Nothing is written.

    A close prices each day of the summaries themselves. The rollups give the same figures sooner.
    With `only`, the draft has no other order.
    """
    batch, version = batches.progress(warehouse).loaded, terms.current_version(warehouse)
    if (ledger := closes.ledger(warehouse)) and month <= ledger[-1].month:
        raise ProofplayError(_why_not_open(month, ledger))
    periods = scope.orders(warehouse, month, batch, version)
    credited = credits.of_month(warehouse, month)
    if orphans := sorted(credited.keys() - periods.keys()):
        raise ProofplayError(
            f"Entry {credited[orphans[0]][0].number} credits order {orphans[0]!r}, which has left the "
            "catalogue. Load the order again, or take the entry back with `proofplay invoice withdraw`."
        )
    periods = {order_id: own for order_id, own in periods.items() if only in (None, order_id)}
    first = ledger[0].month if ledger else month
    if for_close:
        deliveries = delivery.of_orders(warehouse, version, month.last_day, periods)
    else:
        cuts = (first.first_day, month.first_day)
        deliveries = delivery.in_runs(warehouse, version, month.last_day, periods, lambda _: cuts)
    priced = delivery.price_all(periods, deliveries)

    found: list[EarlierDelivery] = []
    if ledger and month > ledger[-1].month.next:
        charged = {order_id: [_as_if_invoiced(own, month)] for order_id, own in priced.items()}
    else:
        charged = issued.charged(warehouse, month)
        found = _newly_found(priced, first, issued.earlier_deliveries(warehouse, month))
    if not earlier and ledger and ledger[0].earlier == "bill":
        earlier = "bill"  # No other system has billed anything, so there is nothing to ask again.
    if earlier == "settled":
        for own in found:
            charged.setdefault(own.order_id, []).append(
                Charged(None, str(month), own.billed_units, own.amount)
            )

    drawn = (
        invoices.draw_up(month, own, priced[order_id], charged.get(order_id, ()), credited.get(order_id, ()))
        for order_id, own in periods.items()
    )
    must_ask = not earlier and any(own.amount or not ledger for own in found)
    return Draft(
        month,
        batch,
        version,
        list(filter(None, drawn)),
        found,
        earlier,
        _question(found, first) if must_ask else "",
    )


def _why_not_open(month: Month, ledger: list[Close]) -> str:
    if month < ledger[0].month:
        return f"{month} comes before the first closed month, {ledger[0].month}, and has no invoices."
    return f"{month} is closed. See `proofplay invoice show {month}`."


def _as_if_invoiced(priced: Sequence[PricedDay], month: Month) -> Charged:
    """Open months before this one will have invoices of their own, and are no adjustment."""
    before = [day for day in priced if day.day < month.first_day]
    previous = Month.of(month.first_day - timedelta(days=1))
    return Charged(None, str(previous), invoices.billed_units(before), pricing.due(before, previous.last_day))


def _newly_found(
    priced: dict[str, list[PricedDay]], first: Month, known: dict[str, EarlierDelivery]
) -> list[EarlierDelivery]:
    found = []
    for order_id, own in priced.items():
        before = [day for day in own if day.day < first.first_day]
        old = known.get(order_id, EarlierDelivery(order_id))
        new = EarlierDelivery(
            order_id,
            sum(day.plays for day in before) - old.plays,
            invoices.billed_units(before) - old.billed_units,
            pricing.due_before(before, first.first_day) - old.amount,
        )
        if new != EarlierDelivery(order_id):
            found.append(new)
    return found


def _question(found: list[EarlierDelivery], first: Month) -> str:
    plays, amount = sum(own.plays for own in found), sum((own.amount for own in found), NO_MONEY)
    return (
        f"Billable plays from before {first}, the first month of these books, are on no invoice yet "
        f"(plays: {plays:,}; orders: {len(found):,}; worth {amount:,}). Close with `--earlier bill` "
        "to bill them as an adjustment, or with `--earlier settled` if another system has billed them."
    )
