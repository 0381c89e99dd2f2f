"""Previewing and applying corrections. A form or a command calls `preview`, and then `apply`."""

from dataclasses import asdict, dataclass, field
from typing import Any

import pyarrow as pa

from proofplay_dagster.billing import repricing
from proofplay_dagster.billing.repricing import Effect
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.operations.corrections import drafts
from proofplay_dagster.operations.corrections.drafts import CorrectionDraft
from proofplay_dagster.operations.corrections.requests import Request
from proofplay_dagster.pipeline import voids
from proofplay_dagster.pipeline.files import imports
from proofplay_dagster.pipeline.importing import batches, corrections, importer, raw, stage
from proofplay_dagster.pipeline.importing.corrections import Correction
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.phrases import grouped, phrase
from proofplay_dagster.warehouse.client import Tables, Warehouse

SQL = voids.filled(
    statements(__file__),
    is_covered=voids.covered_by("SELECT * FROM changed"),
    is_voided=voids.is_voided(voids.LOADED),
)

MAX_REASON_LENGTH = 1000

_IDENTITY = ["screen_id", "start_ms", "boot", "seq"]


@dataclass(frozen=True)
class CorrectionPreview:
    lines: int  # That it voids, moves, dismisses or gives back.
    effects: list[Effect] | None  # None if there are too many lines to price beforehand.


@dataclass(frozen=True)
class _Supposing(Warehouse):
    """Reads as if `tables` were the warehouse's. A table that is sent with a query hides one of its name."""

    tables: Tables = field(default_factory=dict)

    def query(self, sql: str, /, **arguments: Any) -> pa.Table:
        return super().query(
            sql, **arguments | {"tables": {**self.tables, **(arguments.get("tables") or {})}}
        )


def preview(warehouse: Warehouse, request: Request) -> CorrectionPreview:
    """What a correction would do. Nothing is written. The amounts before it are those of the summaries."""
    draft = drafts.draw_up(warehouse, request, "preview")
    touched = _touched(warehouse, draft)
    lines = _count_lines(warehouse, draft, touched)
    supposing = _suppose(warehouse, draft)
    try:
        airings = _resent_airings(supposing, draft)
        return CorrectionPreview(
            lines, repricing.effect_of_correction(warehouse, supposing, touched, airings)
        )
    except repricing.TooManyLines:
        return CorrectionPreview(lines, None)


def apply(warehouse: Warehouse, request: Request, author: str, reason: str) -> Correction:
    """Enter a correction in the books. The summaries and the gap map follow at their next refresh."""
    check_reason(reason)
    with (
        warehouse.exclusive_writer(imports.WRITER) as writer,
        writer.exclusive_writer(batches.WRITER) as writer,
    ):
        batch = importer.import_stored(writer).start
        number = len(corrections.ledger(writer)) + 1
        draft = drafts.draw_up(writer, request, author)
        if draft.kind == "clock_offset":
            _resent_airings(_suppose(writer, draft), draft)  # It refuses an impossible offset.
        touched = _touched(writer, draft)
        entry = {
            **{name: [value] for name, value in draft.named.items() if value is not None and name != "boot"},
            "boot": pa.array([draft.named.get("boot")], pa.uint64()),
            "number": [number],
            "kind": [draft.kind],
            "lines": [_count_lines(writer, draft, touched)],
            "author": [author],
            "reason": [reason.strip()],
            "last_batch": [batch + len(draft.resent)],
        }
        rows = {
            "corrections": pa.table(entry),
            "voids": drafts.void_rows(draft.voids, number).drop_columns("batch"),
            "corrected_days": touched,
            "dismissed_lines": draft.dismissed,
        }
        raw.store_correction(writer, rows, (read() for read in draft.resent))
        importer.import_stored(writer)  # After a crash above this line, the next import finishes it.
        return corrections.ledger(writer)[-1]


def check_reason(reason: str) -> None:
    if not reason.strip() or len(reason) > MAX_REASON_LENGTH:
        raise ProofplayError(
            phrase(
                "A correction needs a reason, of up to %(most)s characters.", most=grouped(MAX_REASON_LENGTH)
            )
        )


def listing(warehouse: Warehouse) -> list[dict[str, Any]]:
    """Every correction, earliest first, with the number of the one that it was `withdrawn_by`."""
    ledger = corrections.ledger(warehouse)
    withdrawn = corrections.withdrawals(ledger)
    return [{**asdict(each), "withdrawn_by": withdrawn.get(each.number)} for each in ledger]


def offsets(warehouse: Warehouse, screen_id: str | None) -> list[dict[str, Any]]:
    """A screen's airings that have a clock offset, by boot and offset. With no screen, future airings."""
    rows = warehouse.rows(SQL["offsets"], screen_id=screen_id or "")
    return [
        row | {name: row[name].astimezone(warehouse.zone) for name in ("first_start", "last_start")}
        for row in rows
    ]


def _touched(warehouse: Warehouse, draft: CorrectionDraft) -> pa.Table:
    """Each `day` and `screen_id` on which the draft may change a verdict or a gap."""
    changed = drafts.void_rows(draft.voids + draft.lifted)
    return warehouse.query(SQL["touched"], tables={"changed": changed}, zone=warehouse.zone.key)


def _count_lines(warehouse: Warehouse, draft: CorrectionDraft, touched: pa.Table) -> int:
    if draft.lines is not None:
        return draft.lines
    tables = {"changed": drafts.void_rows(draft.lifted or draft.voids), "touched": touched}
    return int(warehouse.value(SQL["lines"], tables=tables))


def _resent_airings(supposing: Warehouse, draft: CorrectionDraft) -> pa.Table | None:
    """The airings that the draft's own batches would bring in."""
    each_batch, count = [], 0
    for read in draft.resent:
        counts, airings = stage.preview(supposing, read())
        # A line that the new offset would give an impossible time keeps an older one, or is set aside.
        if draft.kind == "clock_offset" and (
            counts.set_aside
            or set(airings["clock_offset_ms"].unique().to_pylist()) - {draft.named["offset_ms"]}
        ):
            raise ProofplayError(
                phrase(
                    "With this offset, some lines would start before the network's first day, start after "
                    "they were received, or conflict with others. Nothing was changed."
                )
            )
        each_batch += [airings] if airings.num_rows else []
        if (count := count + airings.num_rows) > 10 * raw.MAX_BATCH_LINES:  # They are held in memory.
            raise repricing.TooManyLines
    if not each_batch:
        return None
    airings = pa.concat_tables(each_batch, promote_options="default")
    rows = airings.select(_IDENTITY).append_column("row", pa.arange(0, airings.num_rows))
    return airings.take(rows.group_by(_IDENTITY).aggregate([("row", "min")])["row_min"])


def _suppose(warehouse: Warehouse, draft: CorrectionDraft) -> Warehouse:
    return _Supposing(**vars(warehouse), tables={"voids": drafts.voids_after(warehouse, draft)})
