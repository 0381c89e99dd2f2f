"""Credits, waivers and charges: entries with a reason and an author that change what is payable.

An entry waits for the close of its month. Nothing is ever edited: a mistake is withdrawn by another entry.
With `dry_run`, an entry is checked and returned, but not written.
"""

import getpass
from collections import defaultdict
from dataclasses import asdict, dataclass
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import closes, contracts
from proofplay_dagster.billing.contracts import Contract
from proofplay_dagster.catalog.terms import current_version
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.phrases import grouped, money, phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import pricing
from proofplay_verify.invoices import Credit
from proofplay_verify.months import Month
from proofplay_verify.pricing import NO_MONEY

SQL = statements(__file__)

MAX_AMOUNT = Decimal(10**12)
MAX_REASON = 1000  # Characters.


@dataclass(frozen=True)
class CreditEntry:
    number: int
    month: str
    order_id: str
    kind: str
    amount: Decimal
    withdraws: int
    reason: str
    author: str
    entered_at: datetime


def entries(warehouse: Warehouse) -> list[CreditEntry]:
    """Every entry, withdrawals included, in order."""
    rows = warehouse.rows(SQL["entries"])
    return [CreditEntry(**row | {"entered_at": row["entered_at"].astimezone(warehouse.zone)}) for row in rows]


def of_month(warehouse: Warehouse, month: Month) -> dict[str, list[Credit]]:
    """A month's standing entries, by order. The first close also takes those entered for months before it."""
    is_first = not any(close.month < month for close in closes.ledger(warehouse))
    credits = defaultdict(list)
    for entry in standing(entries(warehouse)):
        if entry.month == str(month) or (is_first and entry.month < str(month)):
            credits[entry.order_id].append(Credit(entry.number, entry.kind, entry.amount, entry.reason))
    return dict(credits)


def credit(
    warehouse: Warehouse,
    month: Month,
    order_id: str,
    amount: Decimal,
    reason: str,
    author: str | None = None,
    *,
    dry_run: bool = False,
) -> CreditEntry:
    """Take an amount off the order's invoice for an open month."""
    _check_amount(phrase("credit"), amount)
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        if (worth := _worth(writer, order_id)) is not None and amount > worth:
            raise ProofplayError(
                phrase(
                    "%(amount)s is more than the whole of order %(order_id)s is worth, which is %(worth)s. "
                    "Nothing was entered.",
                    amount=money(amount),
                    order_id=repr(order_id),
                    worth=money(worth),
                )
            )
        return _enter(writer, month, order_id, "credit", reason, author, dry_run, amount=round(amount, 2))


def charge(
    warehouse: Warehouse,
    month: Month,
    order_id: str,
    amount: Decimal,
    reason: str,
    author: str | None = None,
    *,
    dry_run: bool = False,
) -> CreditEntry:
    """Add a fee to the order's invoice for an open month. No discount applies to it."""
    _check_amount(phrase("charge"), amount)
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        _contract(writer, order_id)
        return _enter(writer, month, order_id, "charge", reason, author, dry_run, amount=round(amount, 2))


def waive(
    warehouse: Warehouse,
    month: Month,
    order_id: str,
    reason: str,
    author: str | None = None,
    *,
    adjustment_only: bool = False,
    dry_run: bool = False,
) -> CreditEntry:
    """Forgo the total of the order's invoice for an open month, or its adjustment, net of the discount."""
    kind = "adjustment_waiver" if adjustment_only else "waiver"
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        _contract(writer, order_id)
        for entry in standing(entries(writer)):
            if (entry.month, entry.order_id, entry.kind) == (str(month), order_id, kind):
                raise ProofplayError(
                    phrase(
                        "Entry %(number)s already waives that for %(order_id)s in %(month)s.",
                        number=entry.number,
                        order_id=order_id,
                        month=month,
                    )
                )
        return _enter(writer, month, order_id, kind, reason, author, dry_run)


def withdraw(
    warehouse: Warehouse, number: int, reason: str, author: str | None = None, *, dry_run: bool = False
) -> CreditEntry:
    """Take back a credit, a charge or a waiver whose month is still open."""
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        if not (entry := next((e for e in standing(entries(writer)) if e.number == number), None)):
            raise ProofplayError(
                phrase(
                    "No credit, charge or waiver %(number)s stands. See `proofplay invoice credits`.",
                    number=number,
                )
            )
        month = Month.parse(entry.month)
        return _enter(writer, month, entry.order_id, "withdrawal", reason, author, dry_run, withdraws=number)


def standing(every: list[CreditEntry]) -> list[CreditEntry]:
    """The credits, charges and waivers that have not been withdrawn."""
    withdrawn = {entry.withdraws for entry in every}
    return [entry for entry in every if not entry.withdraws and entry.number not in withdrawn]


def _check_amount(kind: str, amount: Decimal) -> None:
    if not (amount.is_finite() and 0 < amount < MAX_AMOUNT and amount == round(amount, 2)):
        raise ProofplayError(
            phrase(
                "A %(kind)s is whole cents, above 0 and below %(most)s. %(amount)s is not.",
                kind=kind,
                most=grouped(MAX_AMOUNT),
                amount=amount,
            )
        )


def _contract(warehouse: Warehouse, order_id: str) -> Contract:
    if not (contract := contracts.load(warehouse, current_version(warehouse), order_id).get(order_id)):
        raise ProofplayError(
            phrase(
                "The catalogue has no order %(order_id)s with a price. Nothing was entered.",
                order_id=repr(order_id),
            )
        )
    return contract


def _worth(warehouse: Warehouse, order_id: str) -> Decimal | None:
    """The most that an order could ever be billed, with its charges. None if an item has no cap."""
    contract = _contract(warehouse, order_id)
    if any(terms.contracted is None for terms in contract):
        return None
    most = sum(
        max(map(pricing.unit_price, periods)) * max(terms.contracted or 0 for terms in periods)
        for periods in contracts.by_item(contract).values()
    )
    charges = (e.amount for e in standing(entries(warehouse)) if (e.order_id, e.kind) == (order_id, "charge"))
    return pricing.rounded(Fraction(most)) + sum(charges)


def _enter(
    writer: Warehouse,
    month: Month,
    order_id: str,
    kind: str,
    reason: str,
    author: str | None,
    dry_run: bool,
    amount: Decimal = NO_MONEY,
    withdraws: int = 0,
) -> CreditEntry:
    if not 0 < len(reason := reason.strip()) <= MAX_REASON:
        raise ProofplayError(
            phrase(
                "Give a reason of 1 to %(most)s characters. Nothing was entered.", most=grouped(MAX_REASON)
            )
        )
    if month.last_day <= (last_closed := closes.last_closed_day(writer) or date.min):
        raise ProofplayError(
            phrase(
                "The books are closed through %(last_closed)s, and a closed invoice never changes. The "
                "first open month is %(month)s. Nothing was entered.",
                last_closed=last_closed,
                month=Month.containing(last_closed).next,
            )
        )
    number, now = writer.value(SQL["next_number"]), days.now(writer.zone)
    entry = CreditEntry(
        number, str(month), order_id, kind, amount, withdraws, reason, author or getpass.getuser(), now
    )
    if not dry_run:
        writer.insert("credits", pa.Table.from_pylist([asdict(entry) | {"month": month.first_day}]))
    return entry
