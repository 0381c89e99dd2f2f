"""The gap map as a list, for `report gaps`."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import date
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
from proofplay_dagster.translation.phrases import phrase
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
    is_open = standing.assess(warehouse, first, last).provisional
    gap_map = reading.read(warehouse, first, last, places)
    if order_id and order_id not in terms.orders(warehouse, gap_map.version):
        raise ProofplayError(phrase("The catalogue has no order %(order)s.", order=repr(order_id)))
    rows = listed(warehouse, gap_map, kinds, order_id)
    counts = Counter(row["kind"] for row in rows)
    facts: Row = {"order_id": order_id} if order_id else {}
    no_gaps = phrase("No gaps from %(first)s to %(last)s%(places)s.", first=first, last=last, places=places)
    return Report(
        phrase("Gaps from %(first)s to %(last)s", first=first, last=last),
        # Late lines can fill a gap at any time, in a closed month too.
        Standing(warehouse.zone.key, gap_map.heard_through, provisional=is_open or bool(rows)),
        rows,
        total=summed(rows, ("missing_lines", "open_time", "estimated_plays", "estimated_money")),
        facts=facts | places.facts() | {kind: counts[kind] for kind in KINDS if counts[kind]},
        notes=[*stall_notes(gap_map), *([] if rows else [no_gaps])],
        rare=("venue",),
    )


def listed(
    warehouse: Warehouse, gap_map: reading.GapMap, kinds: Collection[str] = (), order_id: str = ""
) -> list[Row]:
    """The rows of the `report`."""
    gaps = gap_map.gaps[gap_map.gaps["kind"].isin(kinds or KINDS)]
    at_stake = stakes.totals(warehouse, gap_map, gap_map.pieces_of(gaps), order_id)
    gaps = (gaps.loc[at_stake.index] if order_id else gaps).join(gap_map.screens, on="screen")
    orders = pc.binary_join(pa.array(at_stake["orders"]), ", ").to_pandas().set_axis(at_stake.index)
    estimates = at_stake[["plays", "cents"]].reindex(gaps.index, fill_value=0).astype(object)
    estimates[gaps.index.isin(gap_map.stalls)] = None
    instant = cache(partial(days.instant, zone=warehouse.zone))
    columns: dict[str, Iterable[object]] = {
        **{name: gaps[name].tolist() for name in ("screen_id", "venue", "kind")},
        "start": map(instant, gaps["start_ms"].tolist()),
        "end": map(instant, gaps["end_ms"].tolist()),
        "missing_lines": [lines or None for lines in gaps["lines"].tolist()],
        "open_time": gaps["open_ms"].to_numpy().astype("timedelta64[ms]").tolist(),
        "estimated_plays": estimates["plays"].tolist(),
        "estimated_money": [None if cents is None else stakes.money(cents) for cents in estimates["cents"]],
        "orders": orders.reindex(gaps.index, fill_value="").tolist(),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
