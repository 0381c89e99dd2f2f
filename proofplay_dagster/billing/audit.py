"""Each invoice = the lines as of its close. The recount reads `plays`, and trusts no summary."""

from collections import Counter
from typing import Any

from proofplay_dagster.billing import closes, credits, delivery, invoices, issued, pricing, recount, scope
from proofplay_dagster.billing.months import Month
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)


def problems(warehouse: Warehouse, month: Month) -> list[str]:
    """How a closed month's invoices differ from their lines. It judges their whole flights again."""
    close = closes.of(warehouse, month)
    frozen = issued.invoices(warehouse, month)
    charged, credited = issued.charged(warehouse, month), credits.of_month(warehouse, month)
    by_order = {invoice.order_id: invoice for invoice in frozen}
    batch, version = close.batch, close.catalog_version
    audited = scope.orders(warehouse, month, batch, version)
    flights = [own for periods in audited.values() for own in periods]
    rows: list[dict[str, Any]] = []
    for day in scope.days_with_lines(warehouse, batch):
        if day <= month.last_day and scope.flies_on(flights, [day]):
            screens = recount.screens(warehouse, day, batch)
            rows += recount.delivered(warehouse, day, batch, version, screens, list(audited))
    deliveries = delivery.by_order(rows)

    found = [
        f"Order {order_id!r} has {count} invoices for {month}."
        for order_id, count in Counter(invoice.order_id for invoice in frozen).items()
        if count > 1
    ]
    for order_id in sorted(audited.keys() | by_order.keys()):
        own = audited.get(order_id, [])
        priced = pricing.price(own, deliveries.get(order_id, ()))
        due = own and invoices.draw_up(
            month, own, priced, charged.get(order_id, ()), credited.get(order_id, ())
        )
        if invoice := by_order.get(order_id):
            if causes := invoices.differences(invoice, due or None):
                found.append(f"Invoice {invoice.number} ({order_id!r}, {month}): {'; '.join(causes)}.")
        elif due:
            found.append(
                f"Order {order_id!r} has no invoice for {month}, but its lines call for one of {due.total}."
            )
    if not warehouse.value(SQL["numbers_are_gapless"]):
        found.append("The invoices' numbers do not run from 1 without a gap or a repeat.")
    return found
