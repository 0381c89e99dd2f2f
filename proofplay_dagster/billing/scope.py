"""Which orders can have an invoice in a month. A close prices only these, not all of history.

A close leaves each order's invoices adding up to what was due. So an order needs pricing again only if it
has been in flight since, or if a late line, the catalogue or a new rule has reached back to it.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from proofplay_dagster import days
from proofplay_dagster.billing import closes, contracts, credits
from proofplay_dagster.billing.contracts import Contract, ItemTerms
from proofplay_dagster.catalog.terms import BEGINNING
from proofplay_dagster.pipeline.verdicts import RULES
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.months import Month

SQL = statements(__file__)


def orders(
    warehouse: Warehouse, month: Month, batch: int, version: int, rules: int = RULES, only: str | None = None
) -> dict[str, list[ItemTerms]]:
    """Those orders' contracts, as of a batch and a catalogue version. Some may get no invoice."""
    every = billable_contracts(warehouse, month, version, only)
    before = [close for close in closes.ledger(warehouse) if close.month < month]
    if not before or before[-1].rules != rules:
        return every
    last = before[-1]
    late = warehouse.query(SQL["days_with_lines"], after=last.batch, through=batch)["day"].to_pylist()
    touched = sorted({*late, *days.between(last.month.next.first_day, month.last_day)})
    amended = warehouse.query(
        SQL["amended"], after=last.catalog_version, through=version, closed=last.month.last_day
    )
    named = {*amended["id"].to_pylist(), *credits.of_month(warehouse, month)}
    return {
        order_id: contract
        for order_id, contract in every.items()
        if order_id in named or any(_is_in_flight_on_any(terms, touched) for terms in contract)
    }


def billable_contracts(
    warehouse: Warehouse, month: Month, version: int, only: str | None = None
) -> dict[str, list[ItemTerms]]:
    """The catalogue's contracts, and those of orders that a correction took out after they were invoiced.

    Such an order keeps the terms of its last invoice, but was never in flight, so it is refunded.
    """
    every, by_version = contracts.load(warehouse, version, only), defaultdict(list)
    for row in warehouse.rows(SQL["with_balance"], month=month.first_day):
        if row["order_id"] not in every and only in (None, row["order_id"]):
            by_version[row["version"]].append(row["order_id"])
    for old_version, order_ids in by_version.items():
        signed = contracts.load(warehouse, old_version)
        every |= {
            name: [replace(terms, cancelled_on=BEGINNING) for terms in signed[name]] for name in order_ids
        }
    return dict(sorted(every.items()))


def days_with_lines(
    warehouse: Warehouse, month: Month, batch: int, orders: Mapping[str, Contract]
) -> list[date]:
    """The days up to a month's end that have lines, and on which any of these orders is or was in flight."""
    every = warehouse.query(SQL["days_with_lines"], after=0, through=batch)["day"].to_pylist()
    flights = [terms for contract in orders.values() for terms in contract]
    return [
        day
        for day in every
        if day <= month.last_day and any(_is_in_flight_on_any(terms, [day]) for terms in flights)
    ]


def _is_in_flight_on_any(terms: ItemTerms, sorted_days: Sequence[date]) -> bool:
    first = bisect_left(sorted_days, terms.order_starts_on)
    return first < len(sorted_days) and sorted_days[first] <= terms.order_ends_on
