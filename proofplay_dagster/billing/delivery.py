"""What each item has delivered by day, from the summaries, and what that is worth."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from string import Template
from typing import Any

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import contracts, wanted
from proofplay_dagster.billing.contracts import Contract, ItemTerms
from proofplay_dagster.catalog.terms import FOREVER, current_version
from proofplay_dagster.pipeline.summaries.rollups import order_days
from proofplay_dagster.pipeline.verdicts import RULES
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import pricing, progress
from proofplay_verify.pricing import Delivery, PricedDay

SQL = statements(__file__)

Deliveries = dict[str, list[Delivery]]  # By order.

_WANTED = pa.schema(
    {
        "order_id": pa.string(),
        "item": pa.uint64(),
        "cuts": pa.list_(pa.date32()),
        "is_cpm": pa.bool_(),
        "goal": pa.uint64(),
    }
)
_DAY = timedelta(days=1)


def of_orders(warehouse: Warehouse, through: date, order_ids: Iterable[str]) -> Deliveries:
    """Some orders' deliveries day by day, from the summaries themselves."""
    return by_order(warehouse.rows(SQL["some_orders"], tables=wanted.orders(order_ids), through=through))


def in_runs(
    warehouse: Warehouse,
    version: int,
    through: date,
    orders: Mapping[str, Contract],
    cuts: Callable[[ItemTerms], Iterable[date]],
    *,
    cut_when_met: bool = False,
) -> Deliveries:
    """Many orders' deliveries from the rollups. Each run of an item's days is one, dated on its last day.

    The cap counts from the first unit, so a run within one set of terms is priced exactly as its days are.
    A new run starts with new terms, and on each day that `cuts` gives for the item's terms as of `through`.
    With `cut_when_met`, one also starts after the day on which the item has met its contract.
    """
    items = []
    for order_id, contract in orders.items():
        for item, periods in contracts.by_item(contract).items():
            edges = [edge for terms in periods for edge in (terms.first_day, terms.last_day + _DAY)]
            terms = progress.terms_by(periods, through)
            items.append(
                (order_id, item, [*edges, *cuts(terms)], terms.pricing == "cpm", terms.contracted or 0)
            )
    if not items:
        return {}
    by_day, values = order_days.source(warehouse, version, through)
    sql = Template(SQL["runs"]).substitute(days=by_day, has_met=SQL["has_met"] if cut_when_met else "false")
    tables = {"wanted": pa.table(list(zip(*items, strict=True)), schema=_WANTED)}
    return by_order(warehouse.rows(sql, tables=tables, **values))


def amounts_by_day(warehouse: Warehouse, first: date, last: date) -> dict[date, Decimal]:
    """What all orders earned on each of some days, before any discount."""
    version, cuts = current_version(warehouse), days.between(first, last)
    orders = {
        order_id: contract
        for order_id, contract in contracts.load(warehouse, version).items()
        if any(progress.in_flight(terms, first, last) for terms in contract)
    }
    values = dict.fromkeys(cuts, Fraction(0))
    for priced_days in price_all(
        orders, in_runs(warehouse, version, last, orders, lambda _: cuts), last
    ).values():
        for day in priced_days:
            if day.day >= first:
                values[day.day] += day.value
    return {day: pricing.rounded(value) for day, value in values.items()}


def span(warehouse: Warehouse, order_id: str) -> tuple[date, date] | None:
    """The first and last day on which an order has aired, billably or not."""
    row = warehouse.row(SQL["span"], order_id=order_id)
    return (row["first"], row["last"]) if order_id and row["first"] else None  # No id is house content.


def price_all(
    orders: Mapping[str, Contract], deliveries: Deliveries, through: date = FOREVER, rules: int = RULES
) -> dict[str, list[PricedDay]]:
    """Each order's priced days. One that has delivered nothing has an empty list."""
    return {
        order_id: pricing.price(contract, deliveries.get(order_id, ()), through, rules)
        for order_id, contract in orders.items()
    }


def by_order(rows: Iterable[Mapping[str, Any]]) -> Deliveries:
    """Add up rows of `order_id`, `item`, `day`, `plays` and `impressions`."""
    sums: dict[tuple[str, int, date], tuple[int, Decimal]] = {}
    for row in rows:
        plays, impressions = sums.get(key := (row["order_id"], row["item"], row["day"]), (0, Decimal(0)))
        sums[key] = (plays + row["plays"], impressions + row["impressions"])
    deliveries = defaultdict(list)
    for (order_id, item, day), (plays, impressions) in sums.items():
        if plays:
            deliveries[order_id].append(Delivery(item, day, plays, impressions))
    return dict(deliveries)
