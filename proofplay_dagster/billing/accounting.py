"""What the accounting system needs of a closed month to issue its tax invoices."""

from proofplay_dagster.billing import closes, credits, issued
from proofplay_dagster.billing.months import Month
from proofplay_dagster.warehouse.client import Warehouse


def rows(warehouse: Warehouse, month: Month) -> list[dict[str, object]]:
    """One for each invoice. Other systems import these columns, so they keep their names and order."""
    close, credited = closes.require(warehouse, month), credits.of_month(warehouse, month)
    return [
        {
            "number": invoice.number,
            "issued_on": close.closed_at.date(),
            "period_from": month.first_day,
            "period_to": month.last_day,
            "advertiser": invoice.advertiser,
            "tax_id": invoice.tax_id,
            "order_id": invoice.order_id,
            "seller": invoice.seller,
            "description": invoice.rates,
            "amount": invoice.amount,
            "adjustment": invoice.adjustment,
            "total": invoice.total,
            "credits": invoice.credits,
            "payable": invoice.payable,
            "credit_reasons": "; ".join(credit.reason for credit in credited.get(invoice.order_id, ())),
        }
        for invoice in issued.invoices(warehouse, month)
    ]
