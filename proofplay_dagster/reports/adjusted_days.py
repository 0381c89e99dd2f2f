"""The earlier days behind an invoice's adjustment, as the previous close saw them and as this one does."""

from collections import defaultdict
from datetime import date
from fractions import Fraction

from proofplay_dagster.billing import closes, contracts
from proofplay_dagster.billing.closes import Close
from proofplay_dagster.catalog import terms
from proofplay_dagster.pipeline.verdicts import RULES
from proofplay_dagster.reports import airings, recounts
from proofplay_dagster.reports.airings import Selection
from proofplay_dagster.reports.recounts import Recounts
from proofplay_dagster.rows import Row
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import pricing
from proofplay_verify.months import Month
from proofplay_verify.pricing import PricedDay


def rows(warehouse: Warehouse, order_id: str, month: Month) -> list[Row]:
    """Each day that changed, with its billable `plays_before` and `plays_after`, and the change of `amount`.

    Each amount is rounded by itself, so their sum may be some cents away from the adjustment.
    """
    ledger, through = closes.ledger(warehouse), month.previous.last_day
    by_month = {close.month: close for close in ledger}
    previous = by_month.get(month.previous)
    before = _priced(warehouse, order_id, through, previous) if previous else {}
    after = _priced(warehouse, order_id, through, by_month.get(month))
    is_settled = month in by_month and by_month[month].earlier == "settled"
    changed = []
    for day in sorted(before.keys() | after.keys()):
        old, new = before.get(day, []), after.get(day, [])
        plays_before, plays_after = (sum(priced.plays for priced in side) for side in (old, new))
        value = sum((priced.value for priced in new), Fraction(0)) - sum(priced.value for priced in old)
        if (value or plays_before != plays_after) and not (is_settled and day < ledger[0].month.first_day):
            amount = pricing.rounded(value)
            changed.append(
                {"day": day, "plays_before": plays_before, "plays_after": plays_after, "amount": amount}
            )
    return changed


def _priced(
    warehouse: Warehouse, order_id: str, through: date, close: Close | None
) -> dict[date, list[PricedDay]]:
    """The order's days as of a close or, with none, as of now."""
    version = close.catalog_version if close else terms.current_version(warehouse)
    by_day = defaultdict(list)
    if contract := contracts.load(warehouse, version, order_id).get(order_id):
        since = min(item.starts_on for item in contract)
        recounted = recounts.as_closed(warehouse, order_id, since, close) if close else Recounts()
        selection = Selection(order_id, since, through, version, recounts=recounted)
        deliveries = airings.billable(warehouse, selection, through)
        for priced in pricing.price(contract, deliveries, through, close.rules if close else RULES):
            by_day[priced.day].append(priced)
    return by_day
