"""Each seller's delivered revenue and fulfilment, and what their orders have still to bring.

A day's revenue goes to whoever was the order's seller that day. The contract counts for whoever had it
last in the period. Items are counted in different units, so each weighs in by its contracted value.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import groupby

from proofplay_dagster import days
from proofplay_dagster.billing import contracts, delivery
from proofplay_dagster.billing.contracts import Contract, ItemTerms
from proofplay_dagster.catalog import terms as catalog
from proofplay_dagster.reports import standing
from proofplay_dagster.reports.report import Report, percent
from proofplay_dagster.rows import Row
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import pricing, progress
from proofplay_verify.pricing import NO_MONEY, PricedDay

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class _ItemProgress:
    value: Fraction  # Contracted or, if it is cancelled or has no cap, delivered.
    fulfilment: Fraction
    elapsed: Fraction
    to_come: Fraction  # In the period's days after today, if it delivers the rest at an even pace.
    is_capped: bool  # And not cancelled.


@dataclass(frozen=True)
class _Share:
    """One seller's part in one order."""

    seller: str
    terms: ItemTerms
    revenue: Decimal
    items: Sequence[_ItemProgress] = ()


def report(
    warehouse: Warehouse, first: date, last: date, by: str = "seller", seller: str | None = None
) -> Report:
    """By `seller`, or by `order` within seller. Revenue is the invoices' `amount` as known now."""
    stands = standing.assess(warehouse, first, last)
    through = min(last, days.today(warehouse.zone))
    version = catalog.current_version(warehouse)
    orders = {
        order_id: contract
        for order_id, contract in contracts.load(warehouse, version).items()
        if any(progress.in_flight(terms, first, last) for terms in contract)
    }
    priced = delivery.price_all(
        orders, delivery.in_runs(warehouse, version, through, orders, lambda _: [first]), through
    )
    shares = [
        share
        for order_id, contract in orders.items()
        for share in _shares(contract, priced[order_id], first, last, through)
        if seller in (None, share.seller)
    ]
    shares.sort(key=lambda share: (share.seller, share.terms.order_id))
    if by == "order":
        rows = [
            {"seller": share.seller, "order_id": share.terms.order_id, "advertiser": share.terms.advertiser}
            | _figures([share])
            for share in shares
        ]
    else:
        rows = [{"seller": name, **_figures(list(its))} for name, its in groupby(shares, lambda s: s.seller)]
    return Report(
        phrase("Sellers, %(first)s to %(last)s", first=first, last=last),
        stands,
        rows,
        total=_figures(shares),
        facts={} if seller is None else {"seller": seller},
        notes=[]
        if rows
        else [phrase("No order is in flight from %(first)s to %(last)s.", first=first, last=last)],
        rare=("revenue_to_come",),
    )


def _shares(
    contract: Contract, priced: Sequence[PricedDay], first: date, last: date, through: date
) -> Iterator[_Share]:
    flying = [
        terms
        for terms in contract
        if terms.first_day <= last and progress.in_flight(terms, max(first, terms.first_day), last)
    ]
    if not flying:
        return
    # A change of seller starts a new period of every item's terms, so it falls on one of these days.
    starts = sorted({max(first, terms.first_day) for terms in flying})
    revenue: dict[str, Decimal] = defaultdict(lambda: NO_MONEY)
    for since, until in zip(starts, [*starts[1:], last + _DAY], strict=True):
        latest = contracts.order_terms(flying, since)
        revenue[latest.seller] += pricing.amount_between(priced, since, until - _DAY)
    items = [
        _item_progress(periods[-1], priced, max(first, through + _DAY), last, through)
        for periods in contracts.by_item(flying).values()
    ]
    yield _Share(latest.seller, latest, revenue.pop(latest.seller), items)
    yield from (_Share(seller, latest, amount) for seller, amount in revenue.items())


def _item_progress(
    terms: ItemTerms, priced: Sequence[PricedDay], since: date, last: date, through: date
) -> _ItemProgress:
    """`since` is the period's first day after today."""
    earned = sum((day.value for day in priced if day.terms.item == terms.item), Fraction(0))
    value, elapsed = pricing.contract_value(terms), progress.elapsed(terms, through)
    days_left = (terms.ends_on - max(terms.starts_on, through + _DAY)).days + 1
    days_to_come = (min(last, terms.flies_until) - max(terms.starts_on, since)).days + 1
    to_come = (
        max(value - earned, Fraction(0)) * days_to_come / days_left
        if value and days_to_come > 0
        else Fraction(0)
    )
    if value is None or terms.flies_until < terms.ends_on:
        return _ItemProgress(earned, Fraction(1), Fraction(1), to_come, is_capped=False)
    is_done = elapsed == 1 and progress.is_met(terms, progress.delivered(terms, priced, through))
    fulfilment = Fraction(1) if is_done else progress.fulfilment(terms, priced, through)
    return _ItemProgress(value, fulfilment, elapsed, to_come, is_capped=True)


def _figures(shares: Sequence[_Share]) -> Row:
    items = [item for share in shares for item in share.items]
    value = sum((item.value for item in items), Fraction(0))
    capped = [its for share in shares if (its := [item for item in share.items if item.is_capped])]
    return {
        "orders": len({share.terms.order_id for share in shares}),
        "revenue": sum((share.revenue for share in shares), NO_MONEY),
        "revenue_to_come": sum((pricing.rounded(item.to_come) for item in items), NO_MONEY),
        "contracted_value": sum((pricing.rounded(item.value) for item in items), NO_MONEY),
        "fulfilment_percent": percent(sum(item.value * item.fulfilment for item in items), value),
        "elapsed_percent": percent(sum(item.value * item.elapsed for item in items), value),
        "orders_delivered": sum(all(item.fulfilment == 1 for item in its) for its in capped),
        "orders_ended_short": sum(any(item.elapsed == 1 > item.fulfilment for item in its) for its in capped),
    }
