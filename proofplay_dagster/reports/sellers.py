"""Each seller's delivered revenue and fulfilment.

A day's revenue is the seller's who had the order on that day. The contract counts for whoever had it
last in the period. Orders are counted in different units, so each weighs in by its contracted value.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import groupby

from proofplay_dagster import days
from proofplay_dagster.billing import contracts, delivery, pricing, progress
from proofplay_dagster.billing.contracts import ItemTerms
from proofplay_dagster.billing.pricing import NO_MONEY, PricedDay
from proofplay_dagster.catalog import terms as catalog
from proofplay_dagster.reports import standing
from proofplay_dagster.reports.report import Report, percent
from proofplay_dagster.rows import Row
from proofplay_dagster.warehouse.client import Warehouse


@dataclass(frozen=True)
class _Share:
    """One seller's part in one order."""

    seller: str
    terms: ItemTerms
    revenue: Decimal
    contracted_value: Decimal = NO_MONEY
    fulfilment: Fraction = Fraction(0)
    elapsed: Fraction = Fraction(0)

    @cached_property
    def fulfilled_value(self) -> Fraction:
        return self.fulfilment * Fraction(self.contracted_value)

    @cached_property
    def elapsed_value(self) -> Fraction:
        return self.elapsed * Fraction(self.contracted_value)


def report(warehouse: Warehouse, first: date, last: date, by: str = "seller") -> Report:
    """By `seller`, or by `order` within seller. Revenue is the invoices' `amount` as known now."""
    stands = standing.of(warehouse, first, last)
    through = min(last, days.today(warehouse.zone))
    version = catalog.current_version(warehouse)
    periods = {
        order_id: own
        for order_id, own in contracts.load(warehouse, version).items()
        if any(progress.in_flight(terms, first, through) for terms in own)
    }
    priced = delivery.price_all(
        periods, delivery.in_runs(warehouse, version, through, periods, lambda _: [first]), through
    )
    shares = [
        share for order_id, own in periods.items() for share in _shares(own, priced[order_id], first, through)
    ]
    shares.sort(key=lambda share: (share.seller, share.terms.order_id))
    if by == "order":
        rows = [
            {"seller": share.seller, "order_id": share.terms.order_id, "advertiser": share.terms.advertiser}
            | _figures([share])
            for share in shares
        ]
    else:
        rows = [{"seller": name, **_figures(list(own))} for name, own in groupby(shares, lambda s: s.seller)]
    return Report(
        f"Sellers, {first} to {last}",
        stands,
        rows,
        total=_figures(shares),
        notes=[] if rows else [f"No order has been in flight from {first} to {last}."],
    )


def _shares(
    periods: Sequence[ItemTerms], priced: Sequence[PricedDay], first: date, last: date
) -> Iterator[_Share]:
    revenue: dict[str, Decimal] = defaultdict(lambda: NO_MONEY)
    latest = None
    for terms in periods:
        since, through = max(first, terms.first_day), min(last, terms.last_day)
        if since <= through and progress.in_flight(terms, since, through):
            revenue[terms.seller] += pricing.amount_between(priced, since, through)
            latest = terms
    if latest:
        yield _Share(
            latest.seller,
            latest,
            revenue.pop(latest.seller),
            pricing.rounded(pricing.contract_value(latest) or Fraction(0)),
            progress.fulfilment(latest, priced, last),
            progress.elapsed(latest, last),
        )
        yield from (_Share(seller, latest, amount) for seller, amount in revenue.items())


def _figures(shares: Sequence[_Share]) -> Row:
    value = sum((share.contracted_value for share in shares), NO_MONEY)
    fulfilled = sum(share.fulfilled_value for share in shares)
    elapsed = sum(share.elapsed_value for share in shares)
    return {
        "orders": len({share.terms.order_id for share in shares}),
        "revenue": sum((share.revenue for share in shares), NO_MONEY),
        "contracted_value": value,
        "fulfilment_percent": percent(fulfilled, Fraction(value)),
        "elapsed_percent": percent(elapsed, Fraction(value)),
        "orders_delivered": sum(share.fulfilment == 1 for share in shares),
        "orders_ended_short": sum(share.elapsed == 1 > share.fulfilment for share in shares),
    }
