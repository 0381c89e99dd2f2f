"""The gap map as a list, for `report gaps`."""

from collections import Counter
from collections.abc import Collection
from datetime import date, timedelta
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import reading, stakes
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.gaps.reading import stall_notes
from proofplay_dagster.reports import standing
from proofplay_dagster.reports.report import Report, summed
from proofplay_dagster.reports.standing import Standing
from proofplay_dagster.rows import Row
from proofplay_dagster.warehouse.client import Warehouse


def report(
    warehouse: Warehouse,
    first: date,
    last: date,
    places: Places = ANYWHERE,
    kinds: Collection[str] = (),
    order_id: str = "",
) -> Report:
    """The gaps by screen and time. With an order, only those that affect it, and only its own stake."""
    is_open = standing.of(warehouse, first, last).provisional
    gap_map = reading.read(warehouse, first, last, places)
    if order_id and order_id not in terms.orders(warehouse, gap_map.version):
        raise ProofplayError(f"The catalogue has no order {order_id!r}.")
    gaps = gap_map.gaps[gap_map.gaps["kind"].isin(kinds or KINDS)]
    at_stake = stakes.totals(warehouse, gap_map, gap_map.pieces_of(gaps), order_id)
    gaps = (gaps.loc[at_stake.index] if order_id else gaps).join(gap_map.screens, on="screen")
    orders = pc.binary_join(pa.array(at_stake.pop("orders")), ", ").to_pylist()
    order_lists = dict(zip(at_stake.index.tolist(), orders, strict=True))
    gaps = gaps.join(at_stake.reindex(gaps.index, fill_value=0))
    gaps = gaps.assign(gap=gaps.index, is_known=~gaps.index.isin(gap_map.stalls))
    instant, money = cache(partial(days.instant, zone=warehouse.zone)), cache(stakes.money)
    rows: list[Row] = [
        {
            "screen_id": gap["screen_id"],
            "venue": gap["venue"],
            "kind": gap["kind"],
            "start": instant(gap["start_ms"]),
            "end": instant(gap["end_ms"]),
            "missing_lines": gap["lines"] or None,
            "open_time": timedelta(milliseconds=gap["open_ms"]),
            "estimated_plays": gap["plays"] if gap["is_known"] else None,
            "estimated_money": money(gap["cents"]) if gap["is_known"] else None,
            "orders": order_lists.get(gap["gap"], ""),
        }
        for gap in pa.Table.from_pandas(gaps, preserve_index=False).to_pylist()
    ]
    counts = Counter(row["kind"] for row in rows)
    facts: Row = {"order_id": order_id} if order_id else {}
    return Report(
        f"Gaps from {first} to {last}",
        # Late lines can fill a gap at any time, in a closed month too.
        Standing(warehouse.zone.key, gap_map.heard_through, provisional=is_open or bool(rows)),
        rows,
        total=summed(rows, ("missing_lines", "open_time", "estimated_plays", "estimated_money")),
        facts=facts | places.facts() | {kind: counts[kind] for kind in KINDS if counts[kind]},
        notes=[*stall_notes(gap_map), *([] if rows else [f"No gaps from {first} to {last}{places}."])],
        rare=("venue",),
    )
