"""What a draft catalogue or batch does to the money, before the summaries have taken it in."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from string import Template
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster.billing import closes, contracts, delivery, pricing, recount
from proofplay_dagster.billing.months import Month
from proofplay_dagster.catalog import audience, terms
from proofplay_dagster.catalog.phrases import phrase
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.pipeline.summaries.watermarks import Watermark
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

MAX_LINES = 100_000_000  # To judge twice while someone waits.

# One query, so that a refresh cannot come between the two sides.
_UNAFFECTED = Template(SQL["both_sides"]).substitute(
    before=audience.totals_of(SQL["not_rejudged"], "old"),
    after=audience.totals_of(SQL["not_rejudged"], "new"),
)


_Amounts = dict[tuple[str, Month], Decimal]  # By order.


class TooManyLines(ProofplayError):
    """The effect cannot be shown beforehand. That is no reason to refuse the change."""


@dataclass(frozen=True)
class Effect:
    order_id: str
    month: str
    before: Decimal  # The month's `amount`.
    after: Decimal
    change: Decimal
    closed: bool  # If so its invoice stays as it is, and the change is the next one's adjustment.


def effect(warehouse: Warehouse, old_version: int, new_version: int) -> list[Effect]:
    """Each order and month whose amount differs between two versions, over the lines summarized so far.

    `new_version` may be a draft. Raises `TooManyLines` rather than judge more than `MAX_LINES`.
    """
    versions = {"old": old_version, "new": new_version}
    orders = warehouse.query(SQL["affected_orders"], old=old_version, new=new_version)
    if not (order_ids := orders["order_id"].to_pylist()):
        return []
    rejudged = _screens_to_rejudge(warehouse, old_version, new_version)
    pairs = pa.table(
        {
            "day": pa.array([mark.day for mark, of in rejudged for _ in range(len(of))], pa.date32()),
            "screen_id": pa.array(
                [s for _, of in rejudged for s in of["screen_id"].to_pylist()], pa.string()
            ),
        }
    )
    tables = {"wanted_orders": orders, "rejudged": pairs}
    unaffected = warehouse.rows(_UNAFFECTED, tables=tables, **versions)

    amounts = []
    for side, version in versions.items():
        rows = [row for row in unaffected if row["side"] == side]
        for mark, of in rejudged:
            rows += recount.delivered(warehouse, mark.day, mark.batch, version, of, order_ids)
        amounts.append(_amounts(warehouse, version, rows))
    return _effects(warehouse, *amounts)


def effect_of_batch(warehouse: Warehouse, batch: int) -> list[Effect]:
    """Each order and month whose amount a batch changes that is in `plays`, but not in the summaries."""
    version = terms.current_version(warehouse)
    order_ids = list(terms.orders(warehouse, version))
    before = warehouse.rows(
        audience.totals_of(delivery.SQL["all_orders"]), version=version, through=terms.FOREVER
    )
    after = list(before)
    for touched in warehouse.rows(SQL["touched_by_batch"], batch=batch, zone=warehouse.zone.key):
        day = touched["day"]
        of = recount.screens(warehouse, day, batch, pa.table({"screen_id": touched["screen_ids"]}))
        after += recount.delivered(warehouse, day, batch, version, of, order_ids)
        after += [
            {**row, "plays": -row["plays"], "impressions": -row["impressions"]}
            for row in recount.delivered(warehouse, day, batch - 1, version, of, order_ids)
        ]
    return _effects(warehouse, _amounts(warehouse, version, before), _amounts(warehouse, version, after))


def _amounts(warehouse: Warehouse, version: int, rows: list[dict[str, Any]]) -> _Amounts:
    priced = delivery.price_all(contracts.load(warehouse, version), delivery.by_order(rows))
    return {
        (order_id, month): pricing.amount(own, month)
        for order_id, own in priced.items()
        for month in {Month.of(day.day) for day in own}
    }


def _effects(warehouse: Warehouse, old: _Amounts, new: _Amounts) -> list[Effect]:
    last_closed = closes.last_closed_day(warehouse) or date.min
    effects = []
    for key in sorted(old.keys() | new.keys()):
        before, after = (amounts.get(key, pricing.NO_MONEY) for amounts in (old, new))
        if before != after:
            order_id, month = key
            closed = month.last_day <= last_closed
            effects.append(Effect(order_id, str(month), before, after, after - before, closed))
    return effects


def _screens_to_rejudge(
    warehouse: Warehouse, old_version: int, new_version: int
) -> list[tuple[Watermark, pa.Table]]:
    """For each day, the screens whose summaries may not hold for one of the versions."""
    by_versions: dict[tuple[int, int], dict[date, Watermark]] = defaultdict(dict)
    for row in warehouse.rows(SQL["marks"]):
        mark = Watermark(**row)
        apart = (min(mark.catalog_version, old_version), max(mark.catalog_version, new_version))
        by_versions[apart][mark.day] = mark
    rejudged, lines = [], 0
    for apart, by_day in by_versions.items():
        touched = watermarks.screens_to_rejudge(warehouse, list(by_day), *apart)
        for day in touched["day"].unique().to_pylist():
            of = recount.screens(warehouse, day, by_day[day].batch, touched.filter(pc.field("day") == day))
            rejudged.append((by_day[day], of))
            if (lines := lines + pc.sum(of["airings"], min_count=0).as_py()) > MAX_LINES:
                raise TooManyLines(
                    phrase(
                        "More than %(most)s airings must be judged again, which is too many to price "
                        "beforehand. After the change, `proofplay sync` and `proofplay invoice "
                        "preview` show it.",
                        most=f"{MAX_LINES:,}",
                    )
                )
    return rejudged
