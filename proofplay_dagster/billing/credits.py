"""Credits and waivers: entries of their own, each with a reason and an author, that lower what is payable.

An entry waits for the close of its month. Nothing is ever edited: a mistake is withdrawn by another entry.
"""

import getpass
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import closes, pricing
from proofplay_dagster.billing.invoices import Credit
from proofplay_dagster.billing.months import Month
from proofplay_dagster.billing.pricing import NO_MONEY
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.terms import Order
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

MAX_AMOUNT = Decimal(10**12)
MAX_REASON = 1000  # Characters.


@dataclass(frozen=True)
class Entry:
    number: int
    month: str
    order_id: str
    kind: str
    amount: Decimal
    withdraws: int
    reason: str
    author: str
    entered_at: datetime


def entries(warehouse: Warehouse) -> list[Entry]:
    """All of them, in order."""
    found = (Entry(**row) for row in warehouse.rows(SQL["entries"]))
    return [replace(entry, entered_at=entry.entered_at.astimezone(warehouse.zone)) for entry in found]


def of_month(warehouse: Warehouse, month: Month) -> dict[str, list[Credit]]:
    """Those that stand, by order. The first close also takes those entered for months before it."""
    is_first = not any(close.month < month for close in closes.ledger(warehouse))
    credits = defaultdict(list)
    for entry in standing(entries(warehouse)):
        if entry.month == str(month) or (is_first and entry.month < str(month)):
            credits[entry.order_id].append(Credit(entry.number, entry.kind, entry.amount, entry.reason))
    return dict(credits)


def credit(
    warehouse: Warehouse, month: Month, order_id: str, amount: Decimal, reason: str, author: str | None = None
) -> Entry:
    """Take an amount off the order's invoice for an open month."""
    if not (amount.is_finite() and 0 < amount < MAX_AMOUNT and amount == round(amount, 2)):
        raise ProofplayError(f"A credit is whole cents, above 0 and below {MAX_AMOUNT:,}. {amount} is not.")
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        if amount > (worth := _contract_value(_order(writer, order_id))):
            raise ProofplayError(
                f"{amount:,} is more than the whole of order {order_id!r} is worth, which is {worth:,}. "
                "Nothing was entered."
            )
        return _enter(writer, month, order_id, "credit", reason, author, amount=round(amount, 2))


def waive(
    warehouse: Warehouse,
    month: Month,
    order_id: str,
    reason: str,
    author: str | None = None,
    *,
    adjustment_only: bool = False,
) -> Entry:
    """Forgo the total of the order's invoice for an open month, or its adjustment, whatever they come to."""
    kind = "adjustment_waiver" if adjustment_only else "waiver"
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        _order(writer, order_id)
        for entry in standing(entries(writer)):
            if (entry.month, entry.order_id, entry.kind) == (str(month), order_id, kind):
                raise ProofplayError(f"Entry {entry.number} already waives that for {order_id} in {month}.")
        return _enter(writer, month, order_id, kind, reason, author)


def withdraw(warehouse: Warehouse, number: int, reason: str, author: str | None = None) -> Entry:
    """Take back a credit or a waiver whose month is still open."""
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        if not (entry := next((e for e in standing(entries(writer)) if e.number == number), None)):
            raise ProofplayError(f"No credit or waiver {number} stands. See `proofplay invoice credits`.")
        month = Month.parse(entry.month)
        return _enter(writer, month, entry.order_id, "withdrawal", reason, author, withdraws=number)


def standing(every: list[Entry]) -> list[Entry]:
    withdrawn = {entry.withdraws for entry in every}
    return [entry for entry in every if not entry.withdraws and entry.number not in withdrawn]


def _order(warehouse: Warehouse, order_id: str) -> list[Order]:
    if not (periods := terms.order_periods(warehouse, terms.current_version(warehouse)).get(order_id)):
        raise ProofplayError(f"The catalogue has no order {order_id!r}. Nothing was entered.")
    return periods


def _contract_value(periods: list[Order]) -> Decimal:
    """The most that an order could ever be billed."""
    return pricing.rounded(max(map(pricing.unit_price, periods)) * max(own.contracted for own in periods))


def _enter(
    writer: Warehouse,
    month: Month,
    order_id: str,
    kind: str,
    reason: str,
    author: str | None,
    amount: Decimal = NO_MONEY,
    withdraws: int = 0,
) -> Entry:
    if not 0 < len(reason := reason.strip()) <= MAX_REASON:
        raise ProofplayError(f"Give a reason of 1 to {MAX_REASON:,} characters. Nothing was entered.")
    if month.last_day <= (last_closed := closes.last_closed_day(writer) or date.min):
        raise ProofplayError(
            f"The books are closed through {last_closed}, and a closed invoice never changes. "
            f"The first open month is {Month.of(last_closed).next}. Nothing was entered."
        )
    number, now = writer.value(SQL["next_number"]), days.instant(days.now_ms(), writer.zone)
    entry = Entry(
        number, str(month), order_id, kind, amount, withdraws, reason, author or getpass.getuser(), now
    )
    writer.insert("credits", pa.Table.from_pylist([asdict(entry) | {"month": month.first_day}]))
    return entry
