"""Checks that each invoice equals the lines as of its close. It reads `plays`, and trusts no summary."""

from collections import Counter
from typing import Any

from proofplay_dagster.billing import closes, credits, delivery, issued, recount, scope
from proofplay_dagster.catalog import day_terms
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import invoices
from proofplay_verify.months import Month

SQL = statements(__file__)


def problems(warehouse: Warehouse, month: Month) -> list[str]:
    """How a closed month's invoices differ from their lines, judged and priced by the rules of its close."""
    close, frozen = closes.require(warehouse, month), issued.invoices(warehouse, month)
    batch, version, rules = close.batch, close.catalog_version, close.rules
    audited = scope.orders(warehouse, month, batch, version, rules)
    counted: list[dict[str, Any]] = []
    reader = day_terms.Reader(warehouse, period := scope.days_with_lines(warehouse, month, batch, audited))
    for day in period:
        screens = recount.screens(warehouse, day, batch)
        counted += recount.delivered(warehouse, day, batch, version, screens, list(audited), rules, reader)
    priced = delivery.price_all(audited, delivery.by_order(counted), month.last_day, rules)
    invoiced, credited = issued.invoiced(warehouse, month), credits.of_month(warehouse, month)
    by_order = {invoice.order_id: invoice for invoice in frozen}
    item_rows = issued.item_rows(warehouse, month)

    problems = [
        f"Order {order_id!r} has {count} invoices for {month}."
        for order_id, count in Counter(invoice.order_id for invoice in frozen).items()
        if count > 1
    ]
    for order_id in sorted(audited.keys() | by_order.keys()):
        contract, days = audited.get(order_id, []), priced.get(order_id, [])
        entries = invoiced.get(order_id, ()), credited.get(order_id, ())
        due = invoices.draw_up(month, contract, days, *entries, rules) if contract else None
        if invoice := by_order.get(order_id):
            causes = invoices.differences(invoice, due)
            if rules > 1 and item_rows.get(order_id, []) != invoices.item_rows(month, contract, days):
                causes.append(invoices.ROWS_DIFFER)
            if causes:
                problems.append(f"Invoice {invoice.number} ({order_id!r}, {month}): {'; '.join(causes)}.")
        elif due:
            problems.append(
                f"Order {order_id!r} has no invoice for {month}, but its lines call for one of {due.total}."
            )
    if not warehouse.value(SQL["numbers_are_gapless"]):
        problems.append("The invoices' numbers have a repeat, or a gap within a month.")
    return problems
