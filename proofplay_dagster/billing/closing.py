"""Closing a month: fixing what its invoices count, numbering them and freezing them."""

import getpass
from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import closes, drafts, issued
from proofplay_dagster.billing.closes import Close, Earlier
from proofplay_dagster.billing.invoices import Invoice
from proofplay_dagster.billing.months import Month
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster.warehouse.client import Warehouse


@dataclass(frozen=True)
class Closed:
    close: Close
    invoices: list[Invoice]
    already: bool  # An earlier call closed the month.


def obstacle(warehouse: Warehouse, month: Month) -> str:
    """Why an open month cannot be closed now, or nothing."""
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
) -> Closed:
    """Close a month, once: any other call, later or at the same time, returns the same invoices.

    `sync` imports what waits in the broker, as `defs.runs.sync` does.
    """
    if _is_open(warehouse, month):
        sync(warehouse)
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        if is_open := _is_open(writer, month):
            draft = _draft_at_one_batch(writer, month, earlier)
            if draft.question:
                raise ProofplayError(f"{draft.question} Nothing was closed.")
            author, now = author or getpass.getuser(), days.now(warehouse.zone)
            entry = Close(month, draft.batch, draft.catalog_version, draft.earlier, author, now, 1)
            issued.record(writer, entry, draft.invoices, _details(writer, draft))
    return Closed(closes.require(warehouse, month), issued.invoices(warehouse, month), already=not is_open)


def _details(writer: Warehouse, draft: drafts.Draft) -> dict[str, pa.Table]:
    """What a close freezes beside the invoices, by table."""
    rows = {
        "earlier_deliveries": list(map(asdict, draft.earlier_deliveries)),
        "invoice_items": [
            asdict(row) | {"order_id": order_id, "position": position, "item": np.uint64(row.item)}
            for order_id, rows in draft.item_rows().items()
            for position, row in enumerate(rows)
        ],
        "invoice_adjustments": [
            asdict(row) | {"order_id": order_id, "for_month": row.for_month.first_day}
            for order_id, rows in drafts.explain_adjustments(writer, draft).items()
            for row in rows
        ],
    }
    return {table: pa.Table.from_pylist(its_rows) for table, its_rows in rows.items()}


def _is_open(warehouse: Warehouse, month: Month) -> bool:
    """False if it is closed. Refuses one that is neither closed nor ready to be."""
    cause = obstacle(warehouse, month)  # First: another close may finish between the two readings.
    if closes.find(warehouse, month):
        return False
    if cause:
        raise ProofplayError(f"{cause} Nothing was closed.")
    return True


def _draft_at_one_batch(writer: Warehouse, month: Month, earlier: Earlier) -> drafts.Draft:
    """A draft of exactly the lines up to its batch.

    The caller's lock holds the catalogue still, and this one the lines. A day that is not stale then
    equals a recount as of both, and so does whatever a refresh or a backfill writes to it meanwhile.
    Uploads wait in the broker for these seconds.
    """
    with writer.exclusive_writer(batches.WRITER) as paused:
        for day in watermarks.stale_days(paused):
            if day <= month.last_day:
                summarizing.refresh(paused, day, Stopwatch())
        return drafts.preview(paused, month, earlier, by_day=True)
