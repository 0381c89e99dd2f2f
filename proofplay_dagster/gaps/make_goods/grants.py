"""The ledger of make-goods, each a credit or an order of free airtime, tied to some screens' time."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from proofplay_dagster.billing import credits
from proofplay_dagster.catalog import terms
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

_TIMES = {"screen_ids": "screen_id", "starts_ms": "start_ms", "ends_ms": "end_ms"}


@dataclass(frozen=True)
class Grant:
    """The `make_goods` table describes each field."""

    number: int
    order_id: str
    units: int
    amount: Decimal
    airtime: str
    reason: str
    author: str
    granted_at: datetime
    times: pd.DataFrame  # screen_id, start_ms, end_ms.
    item_units: dict[int, int]
    month: str = ""  # Of the invoice that has its credit.
    credit_number: int | None = None  # Of that entry.


def standing(warehouse: Warehouse, order_id: str = "") -> list[Grant]:
    """The make-goods of one order, or of all, whose credit or free order has not been taken back."""
    if not (rows := warehouse.rows(SQL["grants"], order_id=order_id)):
        return []
    entries = {
        (entry.order_id, entry.reason): entry for entry in credits.standing(credits.entries(warehouse))
    }
    orders = terms.orders(warehouse, terms.current_version(warehouse))
    latest = {row["airtime"]: row["number"] for row in rows}  # An attempt that died left its order's id free.
    standing_grants = []
    for row in rows:
        entry, airtime = entries.get((row["order_id"], row["reason"])), orders.get(row["airtime"])
        if entry or (
            airtime and airtime.makes_good == row["order_id"] and latest[row["airtime"]] == row["number"]
        ):
            times = pd.DataFrame({name: row.pop(column) for column, name in _TIMES.items()})
            row["granted_at"] = row["granted_at"].astimezone(warehouse.zone)
            row |= {"month": entry.month, "credit_number": entry.number} if entry else {}
            item_units = dict(zip(row.pop("items"), row.pop("item_units"), strict=True))
            standing_grants.append(Grant(**row, times=times, item_units=item_units))
    return standing_grants


def next_number(writer: Warehouse) -> int:
    return int(writer.value(SQL["next_number"]))


def record(writer: Warehouse, grant: Grant) -> None:
    row = {
        name: value for name, value in vars(grant).items() if name not in ("times", "month", "credit_number")
    }
    row |= {column: grant.times[name].tolist() for column, name in _TIMES.items()}
    for column, values in (("items", grant.item_units), ("item_units", grant.item_units.values())):
        row[column] = np.array(list(values), np.uint64)
    writer.insert("make_goods", pa.Table.from_pylist([row]))
