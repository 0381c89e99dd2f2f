"""Closed months' invoices: reading them, and writing them once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal

import pyarrow as pa

from proofplay_dagster.billing import closes, pricing
from proofplay_dagster.billing.closes import Close
from proofplay_dagster.billing.invoices import Charged, Invoice
from proofplay_dagster.billing.months import Month
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)


@dataclass(frozen=True)
class EarlierDelivery:
    """An order's billable plays from before the first closed month."""

    order_id: str
    plays: int = 0
    billed_units: Decimal = Decimal(0)
    amount: Decimal = pricing.NO_MONEY


def invoices(warehouse: Warehouse, month: Month) -> list[Invoice]:
    """In order of number. Refuses a month that is not closed."""
    closes.of(warehouse, month)
    rows = warehouse.rows(SQL["invoices"], month=month.first_day)
    for row in rows:
        row |= {name: pricing.plain(row[name]) for name in ("billed_units", "bonus_units", "late_units")}
        row |= {"month": str(month), "unit_price": pricing.plain(row["unit_price"], least_places=2)}
    return [Invoice(**row) for row in rows]


def invoice(warehouse: Warehouse, month: Month, order_id: str) -> Invoice:
    if not (found := [own for own in invoices(warehouse, month) if own.order_id == order_id]):
        raise ProofplayError(
            f"Order {order_id!r} has no invoice for {month}. `proofplay invoice show {month}` lists them."
        )
    return found[0]


def charged(warehouse: Warehouse, month: Month) -> dict[str, list[Charged]]:
    """By order, what the month's adjustment leaves out: earlier invoices, and what has been settled."""
    found = defaultdict(list)
    for row in warehouse.rows(SQL["charged"], month=month.first_day):
        units = pricing.plain(row["units"])
        found[row["order_id"]].append(
            Charged(row["number"] or None, str(Month(row["month"])), units, row["total"])
        )
    return dict(found)


def earlier_deliveries(warehouse: Warehouse, month: Month) -> dict[str, EarlierDelivery]:
    """By order, those that the closes before `month` have found."""
    rows = warehouse.rows(SQL["earlier_deliveries"], month=month.first_day)
    return {row["order_id"]: EarlierDelivery(**row) for row in rows}


def record(
    writer: Warehouse, close: Close, drafts: Sequence[Invoice], earlier: Sequence[EarlierDelivery]
) -> None:
    """Number the invoices and close their month, all or nothing. The caller holds `closes.WRITER`."""
    for table in ("invoices", "earlier_deliveries"):
        if writer.value(SQL["count_unfinished"], table=table):
            last_closed = writer.value(SQL["last_closed"])
            writer.execute(SQL["delete_unfinished"], table=table, last_closed=last_closed)
    month = {"month": close.month.first_day}
    numbered = enumerate(drafts, start=writer.value(SQL["next_number"]))
    writer.insert(
        "invoices", pa.Table.from_pylist([asdict(own) | month | {"number": n} for n, own in numbered])
    )
    writer.insert("earlier_deliveries", pa.Table.from_pylist([asdict(own) | month for own in earlier]))
    # A crash above this line leaves the month open, and has used no number.
    writer.insert("closes", pa.Table.from_pylist([asdict(close) | month]))
