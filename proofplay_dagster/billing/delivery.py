"""What each order has delivered by day, from the summaries, and what that is worth."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from string import Template
from typing import Any

import pyarrow as pa

from proofplay_dagster.billing import pricing
from proofplay_dagster.billing.pricing import Delivery, PricedDay
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.terms import FOREVER, Order
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

Deliveries = dict[str, list[Delivery]]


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
    return by_order(warehouse.rows(totals_of(SQL["all_orders"]), version=version, through=through))


def of_orders(warehouse: Warehouse, version: int, through: date, order_ids: Iterable[str]) -> Deliveries:
    tables = {"wanted_orders": pa.table({"order_id": pa.array(list(order_ids), pa.string())})}
    return by_order(
        warehouse.rows(totals_of(SQL["some_orders"]), tables=tables, version=version, through=through)
    )


def span(warehouse: Warehouse, order_id: str) -> tuple[date, date] | None:
    """The first and last day on which an order has aired, billably or not."""
    row = warehouse.row(SQL["span"], order_id=order_id)
    return (row["first"], row["last"]) if order_id and row["first"] else None  # No id is house content.


def price_all(periods: Mapping[str, Sequence[Order]], deliveries: Deliveries) -> dict[str, list[PricedDay]]:
    return {order_id: pricing.price(own, deliveries.get(order_id, ())) for order_id, own in periods.items()}


def totals_of(plays: str, version: str = "version") -> str:
    """A query for the `plays` and `impressions` of each `order_id` and `day` in the query `plays`.

    Its rows have those and a `screen_id`. `version` names the bound value that holds the catalogue's.
    """
    return Template(SQL["totals"]).substitute(plays=plays, version=version)


def by_order(rows: Iterable[Mapping[str, Any]]) -> Deliveries:
    """Rows of `totals_of`, added up where several have the same order and day."""
    sums: dict[tuple[str, date], tuple[int, Decimal]] = {}
    for row in rows:
        plays, impressions = sums.get(key := (row["order_id"], row["day"]), (0, Decimal(0)))
        sums[key] = (plays + row["plays"], impressions + row["impressions"])
    deliveries = defaultdict(list)
    for (order_id, day), (plays, impressions) in sums.items():
        if plays:
            deliveries[order_id].append(Delivery(day, plays, impressions))
    return dict(deliveries)
