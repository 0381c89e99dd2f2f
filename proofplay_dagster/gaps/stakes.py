"""What gaps may have cost: the orders affected, and an estimate of their plays and money. Never billed."""

from dataclasses import dataclass
from decimal import Decimal
from string import Template
from typing import Any

import pandas as pd
import pyarrow as pa

from proofplay_dagster.billing.pricing import NO_MONEY
from proofplay_dagster.gaps.reading import Reading
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_REACH_DAYS = 35  # How far back a screen's usual day may be.
_PIECES_AT_ONCE = 30_000
_TOTALS = Template(SQL["totals"]).substitute(rates=SQL["rates"])


@dataclass(frozen=True)
class Stake:
    orders: tuple[str, ...] = ()
    plays: float = 0
    units: float = 0  # The plays, or the impressions for `cpm`.
    money: Decimal = NO_MONEY  # At the orders' unit prices, whatever their caps.

    def __add__(self, other: "Stake") -> "Stake":
        orders = tuple(sorted({*self.orders, *other.orders}))
        return Stake(orders, self.plays + other.plays, self.units + other.units, self.money + other.money)


NOTHING = Stake()


def of(
    warehouse: Warehouse, reading: Reading, pieces: pd.DataFrame, by: str = "gap", order_id: str = ""
) -> dict[int, Stake]:
    """Of some of a reading's pieces, by one of their columns, for all orders or for one."""
    opening = reading.opening[reading.opening["screen"].isin(pieces["screen"])]
    open_ms = (opening["end_ms"] - opening["start_ms"]).groupby([opening["screen"], opening["day"]]).sum()
    pieces = pieces.join(open_ms.rename("open_ms"), on=["screen", "day"]).sort_values("day", kind="stable")
    gaps = reading.gaps.take(pieces["gap"].to_numpy())
    rows = pa.table(
        {
            "key": pieces[by],
            "id": reading.screens["screen_id"].take(pieces["screen"].to_numpy()),
            "day": pieces["day"].astype("int32"),
            "ms": pieces["end_ms"] - pieces["start_ms"],
            "open_ms": pieces["open_ms"],
            "lines": gaps["lines"],
            "gap_ms": gaps["open_ms"],
        }
    )
    found: dict[int, Stake] = {}
    for place in range(0, len(rows), _PIECES_AT_ONCE):
        some = rows.slice(place, _PIECES_AT_ONCE)
        values: dict[str, Any] = {
            "first": some["day"][0].as_py(),
            "last": some["day"][-1].as_py(),
            "version": reading.version,
        }
        if not (orders := warehouse.query(SQL["orders"], order_id=order_id, **values)):
            continue
        cells = warehouse.query(SQL["cells"], tables={"pieces": some}, reach=_REACH_DAYS, **values)
        tables = {"pieces": some, "cells": cells, "orders": orders}
        for row in warehouse.rows(
            _TOTALS, tables=tables, usual_days=cells["usual_day"].unique().to_pylist(), **values
        ):
            stake = Stake(tuple(row["order_ids"]), row["plays"], row["units"], row["money"])
            found[row["key"]] = found[row["key"]] + stake if row["key"] in found else stake
    return found
