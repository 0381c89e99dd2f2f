"""The gap map as a list, for `report gaps`."""

from collections import Counter
from collections.abc import Collection
from datetime import date, timedelta

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import reading, stakes
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.gaps.reading import stall_notes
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
    """By screen and time. With an order, only the gaps that affect it, and only what it has at stake."""
    found = reading.read(warehouse, first, last, places)
    if order_id and order_id not in terms.orders(warehouse, found.version):
        raise ProofplayError(f"The catalogue has no order {order_id!r}.")
    gaps = found.gaps[found.gaps["kind"].isin(kinds or KINDS)]
    at_stake = stakes.of(
        warehouse, found, found.pieces[found.pieces["gap"].isin(gaps.index)], order_id=order_id
    )
    if order_id:
        gaps = gaps[gaps.index.isin(list(at_stake))]
    rows = []
    for gap in gaps.join(found.screens, on="screen").reset_index(names="gap").to_dict("records"):
        stake = at_stake.get(gap["gap"], stakes.NOTHING)
        rows.append(
            {
                "screen_id": gap["screen_id"],
                "venue": gap["venue"],
                "kind": gap["kind"],
                "start": days.instant(gap["start_ms"], warehouse.zone),
                "end": days.instant(gap["end_ms"], warehouse.zone),
                "missing_lines": gap["lines"] or None,
                "open_time": timedelta(milliseconds=gap["open_ms"]),
                "estimated_plays": round(stake.plays),
                "estimated_money": stake.money,
                "orders": ", ".join(stake.orders),
            }
        )
    counts = Counter(row["kind"] for row in rows)
    facts: Row = {"order_id": order_id} if order_id else {}
    return Report(
        f"Gaps from {first} to {last}",
        # Late lines can fill a gap at any time, in a closed month too.
        Standing(warehouse.zone.key, found.heard_through, provisional=bool(rows)),
        rows,
        total=summed(rows, ("missing_lines", "open_time", "estimated_plays", "estimated_money")),
        facts=facts | places.facts() | {kind: counts[kind] for kind in KINDS if counts[kind]},
        notes=[*stall_notes(found), *([] if rows else [f"No gaps from {first} to {last}{places}."])],
        rare=("venue",),
    )
