"""What gaps may have cost, in plays and money. Reports, make-goods and a close's preview all use this."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from proofplay_dagster.gaps.estimator import Estimator
from proofplay_dagster.gaps.reading import GapMap
from proofplay_dagster.gaps.timelines import Numbers
from proofplay_dagster.pipeline.parsing.lines import changes
from proofplay_dagster.warehouse.client import Warehouse


def totals(warehouse: Warehouse, gap_map: GapMap, pieces: pd.DataFrame, order_id: str = "") -> pd.DataFrame:
    """`orders` (a list), `plays` and `cents` at stake in some of a map's pieces, with a row for each gap.

    A gap that affects no order has no row.
    """
    estimator, count = Estimator(warehouse, gap_map, order_id), len(gap_map.gaps)
    plays, value, pairs = np.zeros(count), np.zeros(count), [np.empty(0, np.int64)]
    gap_of_piece = pieces["gap"].to_numpy()
    for some in estimator.estimate(pieces.reset_index(drop=True)):
        gaps = gap_of_piece[some.piece]
        plays += np.bincount(gaps, some.plays, count)
        value += np.bincount(gaps, some.money, count)
        pairs.append(_distinct(gaps << 32 | some.order))
    gaps, orders = np.divmod(_distinct(np.concatenate(pairs)), 2**32)
    firsts = np.flatnonzero(changes(gaps))
    order_ids = pa.array(estimator.order_ids, pa.string()).take(orders)
    lists = pa.ListArray.from_arrays(np.append(firsts, len(gaps)), order_ids)
    gaps = gaps[firsts]
    return pd.DataFrame(
        {
            "orders": pd.arrays.ArrowExtensionArray(lists),
            "plays": np.rint(plays[gaps]).astype(np.int64),
            "cents": to_cents(value[gaps]),
        },
        gaps,
    )


def by_item(warehouse: Warehouse, gap_map: GapMap, pieces: pd.DataFrame, order_id: str) -> pd.DataFrame:
    """`units` and `money` at stake for one order, in rows that name a `piece` and an `item`."""
    estimator = Estimator(warehouse, gap_map, order_id)
    numbers = np.array([item.item for item in estimator.items], np.uint64)
    parts = [
        pd.DataFrame(
            {"piece": some.piece, "item": numbers[some.item], "units": some.units, "money": some.money}
        )
        for some in estimator.estimate(pieces)
    ]
    return (
        pd.concat(parts)
        if parts
        else pd.DataFrame(columns=["piece", "item", "units", "money"], dtype=np.int64)
    )


def to_cents(value: NDArray[np.float64]) -> Numbers:
    """Rounds half up, as invoices do."""
    return np.floor(np.round(value * 100, 4) + 0.5).astype(np.int64)


def money(cents: int) -> Decimal:
    return Decimal(int(cents)).scaleb(-2)


def _distinct(numbers: Numbers) -> Numbers:
    numbers = np.sort(numbers)
    return numbers[changes(numbers)]
