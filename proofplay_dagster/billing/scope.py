"""Which orders can have an invoice in a month, so that a close's work does not grow with the years.

A close leaves each order's invoices adding up to what was due. So an order needs pricing again only if it
has been in flight since, or if a late line or the catalogue has reached back to it.
"""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import date

from proofplay_dagster import days
from proofplay_dagster.billing import closes, credits
from proofplay_dagster.billing.months import Month
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.terms import Order
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)


def orders(warehouse: Warehouse, month: Month, batch: int, version: int) -> dict[str, list[Order]]:
    """Those orders with their terms, as of a batch and a catalogue version. Some may get no invoice."""
    periods = terms.order_periods(warehouse, version)
    if not (before := [close for close in closes.ledger(warehouse) if close.month < month]):
        return periods
    last = before[-1]
    late = warehouse.query(SQL["days_with_lines"], after=last.batch, through=batch)["day"].to_pylist()
    touched = sorted({*late, *days.between(last.month.next.first_day, month.last_day)})
    amended = warehouse.query(
        SQL["amended"], after=last.catalog_version, through=version, closed=last.month.last_day
    )
    named = {*amended["id"].to_pylist(), *credits.of_month(warehouse, month)}
    return {order_id: own for order_id, own in periods.items() if order_id in named or flies_on(own, touched)}


def flies_on(periods: Sequence[Order], some_days: Sequence[date]) -> bool:
    """Whether any of the days, which are in order, is or was in an order's flight."""
    return any(
        (n := bisect_left(some_days, own.starts_on)) < len(some_days) and some_days[n] <= own.ends_on
        for own in periods
    )


def days_with_lines(warehouse: Warehouse, batch: int) -> list[date]:
    found: list[date] = warehouse.query(SQL["days_with_lines"], after=0, through=batch)["day"].to_pylist()
    return found
