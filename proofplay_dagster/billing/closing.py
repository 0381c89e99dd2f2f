"""Closing a month: checking the books, fixing what its invoices count, numbering them and freezing them."""

import getpass
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import (
    closes,
    drafts,
    issued,
    numbering,
    recounted_days,
    revenue_share,
    scope,
    venue_earnings,
)
from proofplay_dagster.billing.closes import Close, Earlier
from proofplay_dagster.billing.drafts import Draft
from proofplay_dagster.catalog import terms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.checks import reconciliation
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster.pipeline.summaries.watermarks import Watermark
from proofplay_dagster.pipeline.verdicts import RULES
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.invoices import Invoice
from proofplay_verify.months import Month

_MAX_PROBLEMS_SHOWN = 10
_LAST_RESORT = (
    "If that cannot mend it and no backup can, `proofplay invoice close MONTH --accept-damage` bills the "
    "lines that are left."
)


@dataclass(frozen=True)
class Closed:
    close: Close
    invoices: list[Invoice]
    already: bool  # An earlier call closed the month.


def obstacle(warehouse: Warehouse, month: Month) -> str:
    """Why an open month cannot be closed now, or an empty text if it can."""
    if ledger := closes.ledger(warehouse):
        last = ledger[-1].month
        if month != last.next:
            return (
                f"Months close in order. The last closed is {last}, so the next is {last.next}, not {month}."
            )
    if days.now_ms() < days.end_ms(month.last_day, warehouse.zone):
        return f"{month} has not ended in {warehouse.zone.key}. It can be closed from {month.next.first_day}."
    return ""


def close(
    warehouse: Warehouse,
    month: Month,
    *,
    sync: Callable[[Warehouse], object],
    earlier: Earlier = "",
    author: str | None = None,
    last_number: int | None = None,
    confirm: Callable[[], object] = lambda: None,
    accept_damage: bool = False,
) -> Closed:
    """Close a month, once: any other call, later or at the same time, returns the same invoices.

    `sync` imports what waits in the broker. `confirm` is called once the books have been checked, while no
    lock is held, and may raise to leave the month open. `last_number` is for `numbering.floor`. With
    `accept_damage` the books need not balance, but the summaries must still equal a recount of the lines.
    """
    recounted: Mapping[date, Watermark] = {}
    if _is_open(warehouse, month):
        sync(warehouse)
        _refresh(warehouse, month)
        if not accept_damage:
            _refuse(reconciliation.everything(warehouse, quick=True).problems, _LAST_RESORT)
        recounted = _recount(warehouse, month, recounted)  # The bulk of it, while imports go on.
        confirm()
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        if is_open := _is_open(writer, month):
            floor = numbering.floor(writer, last_number)
            # The lock above stops catalogue loads, and this one stops imports. So once a day is refreshed,
            # no other refresh or backfill can change its figures. Uploads wait in the broker meanwhile.
            with writer.exclusive_writer(batches.WRITER) as paused:
                _refresh(paused, month)
                _recount(paused, month, recounted)
                draft = drafts.preview(paused, month, earlier, by_day=True)
                refuse_if_undecided(draft)
                details = _details(paused, draft)
            author, now = author or getpass.getuser(), days.now(warehouse.zone)
            entry = Close(month, draft.batch, draft.catalog_version, draft.earlier, author, now, RULES)
            issued.record(writer, entry, draft.invoices, details, floor)
    return Closed(closes.require(warehouse, month), issued.invoices(warehouse, month), already=not is_open)


def refuse_if_undecided(draft: Draft) -> None:
    if draft.question:
        raise ProofplayError(f"{draft.question} Nothing was closed.")


def _is_open(warehouse: Warehouse, month: Month) -> bool:
    """False if it is closed. Refuses one that is neither closed nor ready to be."""
    cause = obstacle(warehouse, month)  # First: another close may finish between the two readings.
    if closes.find(warehouse, month):
        return False
    if cause:
        raise ProofplayError(f"{cause} Nothing was closed.")
    return True


def _refresh(warehouse: Warehouse, month: Month) -> None:
    for day in watermarks.stale_days(warehouse):
        if day <= month.last_day:
            summarizing.refresh(warehouse, day, Stopwatch())


def _recount(warehouse: Warehouse, month: Month, done: Mapping[date, Watermark]) -> Mapping[date, Watermark]:
    """Recount the days that the invoices rest on. Skips those in `done` whose watermark has not moved."""
    batch, version = batches.progress(warehouse).loaded, terms.current_version(warehouse)
    billed = scope.days_with_lines(warehouse, month, batch, scope.orders(warehouse, month, batch, version))
    present = watermarks.load_watermarks(warehouse, last=month.last_day)
    due = {day: present[day] for day in billed if day in present}
    _refuse(recounted_days.problems(warehouse, [day for day in due if done.get(day) != due[day]]))
    return due


def _refuse(problems: list[str], *advice: str) -> None:
    if problems:
        more = [f"There are {len(problems):,} such problems."] * (len(problems) > _MAX_PROBLEMS_SHOWN)
        lines = ["The books do not balance, so nothing was closed.", *problems[:_MAX_PROBLEMS_SHOWN], *more]
        raise ProofplayError("\n".join([*lines, *advice]))


def _details(warehouse: Warehouse, draft: Draft) -> dict[str, pa.Table]:
    """What a close freezes beside the invoices, by table."""
    earnings = venue_earnings.unrecorded(warehouse, draft)
    by_table = {
        "earlier_deliveries": list(map(asdict, draft.earlier_deliveries)),
        "invoice_items": [
            asdict(row) | {"order_id": order_id, "position": position, "item": np.uint64(row.item)}
            for order_id, rows in draft.item_rows().items()
            for position, row in enumerate(rows)
        ],
        "invoice_adjustments": [
            asdict(row) | {"order_id": order_id, "for_month": row.for_month.first_day}
            for order_id, rows in drafts.explain_adjustments(warehouse, draft).items()
            for row in rows
        ],
        "venue_statements": list(map(asdict, revenue_share.draw_up(warehouse, draft, earnings))),
    }
    return {table: pa.Table.from_pylist(rows) for table, rows in by_table.items()} | {
        "venue_earnings": earnings
    }
