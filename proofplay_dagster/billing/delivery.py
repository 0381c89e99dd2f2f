"""What each order has delivered by day, from the summaries, and what that is worth."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from string import Template
from typing import Any

import pyarrow as pa

from proofplay_dagster.billing import pricing
from proofplay_dagster.billing.pricing import Delivery, PricedDay
from proofplay_dagster.catalog import audience, terms
from proofplay_dagster.catalog.terms import FOREVER, Order
from proofplay_dagster.pipeline.summaries.rollups import order_days
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

Deliveries = dict[str, list[Delivery]]

_WANTED = pa.schema(
    {"order_id": pa.string(), "cuts": pa.list_(pa.date32()), "is_cpm": pa.bool_(), "goal": pa.uint64()}
)
_DAY = timedelta(days=1)


def priced(
    warehouse: Warehouse, order_id: str | None = None, *, through: date = FOREVER, version: int | None = None
) -> dict[str, list[PricedDay]]:
    """The days with billable plays of one order, or of all, earliest first and from the flight's start.

    An order that the catalogue has and that has delivered nothing has an empty list.
    """
    version = terms.current_version(warehouse) if version is None else version
    periods = terms.order_periods(warehouse, version)
    if order_id is not None:
        periods = {order_id: periods[order_id]} if order_id in periods else {}
    return price_all(periods, summarized(warehouse, version, through, order_id))


def summarized(warehouse: Warehouse, version: int, through: date, order_id: str | None = None) -> Deliveries:
    if order_id is not None:
        return of_orders(warehouse, version, through, [order_id])
    return by_order(warehouse.rows(audience.totals_of(SQL["all_orders"]), version=version, through=through))


def of_orders(warehouse: Warehouse, version: int, through: date, order_ids: Iterable[str]) -> Deliveries:
    tables = {"wanted_orders": pa.table({"order_id": pa.array(list(order_ids), pa.string())})}
    return by_order(
        warehouse.rows(
            audience.totals_of(SQL["some_orders"]), tables=tables, version=version, through=through
        )
    )


def in_runs(
    warehouse: Warehouse,
    version: int,
    through: date,
    periods: Mapping[str, Sequence[Order]],
    cuts: Callable[[str], Iterable[date]],
    goals: Mapping[str, Order] | None = None,
) -> Deliveries:
    """Many orders' deliveries from the rollups, each run of days as one that is dated by its last.

    The cap counts from the first unit, so a run within one set of terms is priced exactly as its days are.
    A new run starts with new terms, on each of an order's `cuts`, and after the day on which it has
    delivered the contract of its entry in `goals`.
    """
    wanted = []
    for order_id, own in periods.items():
        edges = [edge for terms in own for edge in (terms.first_day, terms.last_day + _DAY)]
        goal = (goals or {}).get(order_id, own[-1])
        wanted.append((order_id, [*edges, *cuts(order_id)], goal.pricing == "cpm", goal.contracted))
    if not wanted:
        return {}
    by_day, values = order_days.source(warehouse, version, through)
    sql = Template(SQL["runs"]).substitute(days=by_day, has_met=SQL["has_met"] if goals else "false")
    tables = {"wanted": pa.table(list(zip(*wanted, strict=True)), schema=_WANTED)}
    return by_order(warehouse.rows(sql, tables=tables, **values))


def span(warehouse: Warehouse, order_id: str) -> tuple[date, date] | None:
    """The first and last day on which an order has aired, billably or not."""
    row = warehouse.row(SQL["span"], order_id=order_id)
    return (row["first"], row["last"]) if order_id and row["first"] else None  # No id is house content.


def price_all(periods: Mapping[str, Sequence[Order]], deliveries: Deliveries) -> dict[str, list[PricedDay]]:
    return {order_id: pricing.price(own, deliveries.get(order_id, ())) for order_id, own in periods.items()}


def by_order(rows: Iterable[Mapping[str, Any]]) -> Deliveries:
    """Rows of `audience.totals_of`, added up where several have the same order and day."""
    sums: dict[tuple[str, date], tuple[int, Decimal]] = {}
    for row in rows:
        plays, impressions = sums.get(key := (row["order_id"], row["day"]), (0, Decimal(0)))
        sums[key] = (plays + row["plays"], impressions + row["impressions"])
    deliveries = defaultdict(list)
    for (order_id, day), (plays, impressions) in sums.items():
        if plays:
            deliveries[order_id].append(Delivery(day, plays, impressions))
    return dict(deliveries)
