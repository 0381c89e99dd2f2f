"""Closed months' invoices: reading them, and writing them once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa

from proofplay_dagster.billing import closes, wanted
from proofplay_dagster.billing.adjustments import Adjustment
from proofplay_dagster.billing.closes import Close
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import pricing
from proofplay_verify.invoices import MIXED, Invoice, Invoiced, ItemRow
from proofplay_verify.months import Month

SQL = statements(__file__)


@dataclass(frozen=True)
class EarlierDelivery:
    """An order's billable plays from before the first closed month."""

    order_id: str
    plays: int = 0
    billed_units: Decimal = pricing.NO_UNITS
    amount: Decimal = pricing.NO_MONEY
    discount: Decimal = pricing.NO_MONEY


def invoices(warehouse: Warehouse, month: Month) -> list[Invoice]:
    """A month's invoices in order of number. Refuses a month that is not closed."""
    closes.require(warehouse, month)
    rows = [_plain(row) for row in warehouse.rows(SQL["invoices"], month=month.first_day)]
    for row in rows:
        row.update(month=str(month), unit_price=None if row["pricing"] == MIXED else row["unit_price"])
    return [Invoice(**row) for row in rows]


def invoice(warehouse: Warehouse, month: Month, order_id: str) -> Invoice:
    for invoice in invoices(warehouse, month):
        if invoice.order_id == order_id:
            return invoice
    raise ProofplayError(
        f"Order {order_id!r} has no invoice for {month}. `proofplay invoice show {month}` lists them."
    )


def item_rows(warehouse: Warehouse, month: Month) -> dict[str, list[ItemRow]]:
    """Each order's rows in a closed month. An invoice closed under rule 1 is its own single row."""
    rules = closes.require(warehouse, month).rules
    by_order = defaultdict(list)
    for row in warehouse.rows(
        SQL["item_rows_of_rule_1" if rules == 1 else "item_rows"], month=month.first_day
    ):
        by_order[row.pop("order_id")].append(ItemRow(**_plain(row)))
    return dict(by_order)


def adjustments(warehouse: Warehouse, month: Month) -> dict[str, list[Adjustment]]:
    """The months that each order's adjustment is for. Rule 1 did not tell them apart."""
    rules = closes.require(warehouse, month).rules
    by_order = defaultdict(list)
    for row in warehouse.rows(
        SQL["adjustments_of_rule_1" if rules == 1 else "adjustments"], month=month.first_day
    ):
        by_order[row.pop("order_id")].append(Adjustment(Month(row.pop("for_month")), **_plain(row)))
    return dict(by_order)


def invoiced(warehouse: Warehouse, month: Month) -> dict[str, list[Invoiced]]:
    """By order, what the month's adjustment leaves out: earlier invoices, and what has been settled."""
    by_order = defaultdict(list)
    for row in warehouse.rows(SQL["invoiced"], month=month.first_day):
        number, its_month = row["number"] or None, str(Month(row["month"]))
        units = pricing.plain(row["units"])
        by_order[row["order_id"]].append(Invoiced(number, its_month, units, row["total"], row["discount"]))
    return dict(by_order)


def billed_by_month(
    warehouse: Warehouse, order_ids: Sequence[str]
) -> tuple[dict[str, dict[Month, tuple[Decimal, Decimal]]], dict[str, Month]]:
    """The units and the money that some orders' invoices have billed for each month, adjustments included.

    The second result has each order's last invoice whose adjustment was not split by month.
    """
    tables = wanted.orders(order_ids)
    billed: dict[str, dict[Month, tuple[Decimal, Decimal]]] = defaultdict(dict)
    for row in warehouse.rows(SQL["billed_by_month"], tables=tables):
        billed[row["order_id"]][Month(row["for_month"])] = (row["units"], row["money"])
    unsplit = warehouse.rows(SQL["last_unsplit"], tables=tables)
    return billed, {row["order_id"]: Month(row["last_month"]) for row in unsplit}


def earlier_deliveries(warehouse: Warehouse, month: Month) -> dict[str, EarlierDelivery]:
    """By order, those that the closes before `month` have recorded."""
    rows = warehouse.rows(SQL["earlier_deliveries"], month=month.first_day)
    return {row["order_id"]: EarlierDelivery(**row) for row in rows}


def record(
    writer: Warehouse, close: Close, drafts: Sequence[Invoice], details: Mapping[str, pa.Table], floor: int
) -> None:
    """Number the invoices and close their month, all or nothing. The caller holds `closes.WRITER`.

    `details` has the month's rows for each other table that a close writes, without their `month`.
    No number up to `floor` is used.
    """
    for table in ("invoices", *details):
        if writer.value(SQL["count_unfinished"], table=table):
            last_closed = writer.value(SQL["last_closed"])
            writer.execute(SQL["delete_unfinished"], table=table, last_closed=last_closed)
    numbered = [
        asdict(draft) | {"number": number, "unit_price": draft.unit_price or Decimal(0)}
        for number, draft in enumerate(drafts, start=max(writer.value(SQL["next_number"]), floor + 1))
    ]
    for table, rows in {"invoices": pa.Table.from_pylist(numbered), **details}.items():
        filled = [field.name for field in rows.schema if field.name != "month" and field.type != pa.null()]
        if rows.num_rows:
            months = pa.repeat(close.month.first_day, rows.num_rows)
            writer.insert(table, rows.select(filled).append_column("month", months))
    # A crash above this line leaves the month open, and has used no number.
    writer.insert("closes", pa.Table.from_pylist([asdict(close) | {"month": close.month.first_day}]))


def _plain(row: dict[str, Any]) -> dict[str, Any]:
    """A stored row with its units and prices written as they were before it was stored."""
    places = {"billed_units": 0, "bonus_units": 0, "late_units": 0, "unit_price": 2, "price": 2}
    return row | {
        name: pricing.plain(row[name], n) for name, n in places.items() if row.get(name) is not None
    }
