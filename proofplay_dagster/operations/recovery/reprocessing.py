"""Taking set-aside lines through the import again, after a fix.

They become a new batch, with the time of their first receipt, and meet every check as any line does.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster.billing import repricing
from proofplay_dagster.billing.repricing import Effect
from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.operations.recovery.set_aside import Choice
from proofplay_dagster.pipeline.importing import batches, importer, main_tables, raw, stage
from proofplay_dagster.pipeline.importing.batches import Counts
from proofplay_dagster.pipeline.parsing import parser
from proofplay_dagster.pipeline.parsing.formats import row_numbers
from proofplay_dagster.pipeline.parsing.formats.options import READING
from proofplay_dagster.pipeline.parsing.lines import AUTHOR, OFFSET
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)


@dataclass(frozen=True)
class Plan:
    """One batch's worth of the chosen lines, the oldest first."""

    uploads: list[Upload]
    origins: list[str]
    source: str
    places: pa.Table  # Of the lines in `set_aside_lines`.
    more: int  # Chosen too, but left for another batch.


@dataclass(frozen=True)
class Preview:
    counts: Counts
    effects: list[Effect]


def plan(
    warehouse: Warehouse, choice: Choice, offset_ms: int | None, author: str, owner: str | None = None
) -> Plan:
    """`offset_ms` is to be added to the lines' times. Zero vouches for them as they are.

    `owner` is the screen whose lines they are, where its player was given another screen's token.
    """
    if owner is not None and (choice.reason != "wrong_screen" or choice.screen_id is None):
        raise ProofplayError(
            "--belongs-to needs --reason wrong_screen, and --screen to name the token's screen."
        )
    if offset_ms is not None and choice.screen_id is None:
        raise ProofplayError("A clock offset is one screen's: name it with --screen.")
    sql, values = choice.query(warehouse, SQL["lines"])
    values["owner"] = owner
    lines = warehouse.query(sql, max_lines=raw.MAX_BATCH_LINES, max_bytes=raw.MAX_BATCH_BYTES, **values)
    if not lines.num_rows:
        raise ProofplayError(
            "No line that can be reprocessed is set aside with this reason, screen and days."
        )
    source, chosen = lines["source"][0].as_py(), lines["chosen"][0].as_py()
    lines = lines.filter(pc.field("source") == source)

    keys = ["from_batch", "upload", "origin", "screen_id", "received_ms", "reading"]
    texts = lines.select([*keys, "line_number"]).append_column("text", lines["text"].cast(pa.binary()))
    grouped = texts.group_by(keys, use_threads=False).aggregate([("text", "list"), ("line_number", "list")])
    grouped = grouped.sort_by([("from_batch", "ascending"), ("upload", "ascending")]).to_pylist()
    if owner is not None:
        grouped = [{**row, "screen_id": owner} for row in grouped]
    headers = {AUTHOR: author} | ({} if offset_ms is None else {OFFSET: str(offset_ms)})
    return Plan(
        [_upload(row, headers) for row in grouped],
        [f"reprocessed {row['origin'].removeprefix('reprocessed ')}" for row in grouped],
        source,
        lines.select(["from_batch", "upload", "line_number"]),
        chosen - lines.num_rows,
    )


def _upload(row: dict[str, Any], headers: dict[str, str]) -> Upload:
    if row["reading"]:
        headers = headers | {
            READING: row["reading"],
            row_numbers.HEADER: ",".join(map(str, row["line_number_list"])),
        }
    return Upload(row["screen_id"], row["received_ms"], b"\n".join(row["text_list"]), headers=headers)


def preview(warehouse: Warehouse, planned: Plan) -> Preview:
    """What would become of the lines, and of the money. Nothing is changed."""
    with _drafted(warehouse, planned) as (batch, counts):
        return Preview(counts, repricing.effect_of_batch(warehouse, batch))


def apply(warehouse: Warehouse, planned: Plan) -> Counts:
    """Take the lines to the main tables. The summaries follow at their next refresh."""
    with warehouse.exclusive_writer(batches.WRITER) as warehouse:
        stored = batches.progress(warehouse).stored
        if warehouse.value(SQL["already_reprocessed"], tables={"places": planned.places}, batch=stored):
            raise ProofplayError("Someone else has just reprocessed some of these lines. Look at them again.")
        batch = raw.store(
            warehouse, planned.uploads, planned.origins, planned.source, reprocessed=planned.places
        )
        _finish_batches(warehouse)
        return batches.counts(warehouse, range(batch, batch + 1))


@contextmanager
def _drafted(warehouse: Warehouse, planned: Plan) -> Iterator[tuple[int, Counts]]:
    """The lines in the tables as the next batch, which no ledger has and so no reader counts."""
    with warehouse.exclusive_writer(batches.WRITER) as warehouse:
        _finish_batches(warehouse)
        loaded = batches.progress(warehouse).loaded
        tables = (*stage.TABLES, *main_tables.TABLES)
        batches.undo_unfinished(warehouse, tables, loaded)
        try:
            parsed = parser.parse(raw.table(planned.uploads, planned.origins, planned.source))
            counts = stage.stage(warehouse, loaded + 1, parsed, Stopwatch())
            main_tables.load(warehouse, loaded + 1)
            yield loaded + 1, counts
        finally:
            batches.undo_unfinished(warehouse, tables, loaded)  # After a crash, the next import does it.


def _finish_batches(warehouse: Warehouse) -> None:
    importer.import_stored(warehouse)
