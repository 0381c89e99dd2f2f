"""Taking set-aside lines through the import again, after a fix.

They become a new batch, with the time of their first receipt, and meet every check as any line does.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from player_agent.protocol import MAX_INFLATED_BYTES
from proofplay_dagster.billing import repricing
from proofplay_dagster.billing.repricing import Effect
from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.ingest.inflate import GZIP_MAGIC
from proofplay_dagster.operations.recovery.set_aside import Choice
from proofplay_dagster.pipeline.importing import batches, importer, raw, stage
from proofplay_dagster.pipeline.importing.batches import Counts
from proofplay_dagster.pipeline.parsing.formats import row_numbers
from proofplay_dagster.pipeline.parsing.formats.options import READING, RowOptions
from proofplay_dagster.pipeline.parsing.lines import AUTHOR, IMPORT, OFFSET
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.phrases import grouped, phrase
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

_WHOLE_UPLOADS_AT_ONCE = raw.MAX_BATCH_BYTES // MAX_INFLATED_BYTES


@dataclass(frozen=True)
class Fix:
    offset_ms: int | None = None  # To add to the lines' times. Zero vouches for them as they are.
    owner: str | None = None  # The screen whose lines they are, if its player had another screen's token.
    types: Mapping[str, str] = field(default_factory=dict)  # More mappings, for the rows of imported logs.
    orders: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Reprocessing:
    """One batch's worth of the chosen lines, the oldest first."""

    uploads: pa.Table
    places: pa.Table  # Of the lines in `set_aside_lines`.
    more: int  # Chosen too, but left for another batch.


@dataclass(frozen=True)
class Preview:
    counts: Counts
    effects: list[Effect]


def plan(warehouse: Warehouse, choice: Choice, fix: Fix, author: str) -> Reprocessing:
    offset_ms, owner = fix.offset_ms, fix.owner
    if owner is not None and (choice.reason != "wrong_screen" or choice.screen_id is None):
        raise ProofplayError(
            phrase("--belongs-to needs --reason wrong_screen, and --screen to name the token's screen.")
        )
    if offset_ms is not None and choice.screen_id is None:
        raise ProofplayError(phrase("A clock offset is one screen's: name it with --screen."))
    sql, values = choice.query(warehouse, SQL["lines"])
    values["owner"] = owner
    lines = warehouse.query(sql, max_lines=raw.MAX_BATCH_LINES, max_bytes=raw.MAX_BATCH_BYTES, **values)
    if not lines.num_rows:
        raise ProofplayError(
            phrase("No line that can be reprocessed is set aside with this reason, screen and days.")
        )
    source, import_id, chosen = (lines[name][0].as_py() for name in ("source", "import_id", "chosen"))
    lines = lines.filter((pc.field("source") == source) & (pc.field("import_id") == import_id))
    whole = np.flatnonzero(lines["line_number"].to_numpy() == 0)[:_WHOLE_UPLOADS_AT_ONCE]
    if len(whole) == _WHOLE_UPLOADS_AT_ONCE:
        lines = lines[: int(whole[-1]) + 1]
    whole_headers = {
        (row["from_batch"], row["upload"]): dict(row["headers"])
        for row in lines.select(["from_batch", "upload", "headers"]).take(whole).to_pylist()
    }

    keys = ["from_batch", "upload", "origin", "screen_id", "received_ms", "reading"]
    texts = lines.select([*keys, "line_number"]).append_column("text", lines["text"].cast(pa.binary()))
    by_upload = texts.group_by(keys, use_threads=False).aggregate([("text", "list"), ("line_number", "list")])
    by_upload = by_upload.sort_by([("from_batch", "ascending"), ("upload", "ascending")]).to_pylist()
    if owner is not None:
        by_upload = [{**row, "screen_id": owner} for row in by_upload]
    headers = {AUTHOR: author} | ({} if offset_ms is None else {OFFSET: str(offset_ms)})
    if import_id:
        headers[IMPORT] = str(import_id)
    uploads = [
        _upload(row, fix, headers, whole_headers.get((row["from_batch"], row["upload"]))) for row in by_upload
    ]
    origins = [f"reprocessed {row['origin'].removeprefix('reprocessed ')}" for row in by_upload]
    places = lines.select(["from_batch", "upload", "line_number"])
    return Reprocessing(raw.table(uploads, origins, source), places, chosen - lines.num_rows)


def _upload(
    row: dict[str, Any], fix: Fix, headers: dict[str, str], whole_headers: dict[str, str] | None
) -> Upload:
    """`whole_headers` are those of an upload that was set aside whole."""
    body = b"\n".join(row["text_list"])
    if whole_headers is not None:
        headers = whole_headers | headers
    elif row["reading"]:
        numbers = ",".join(map(str, row["line_number_list"]))
        options = RowOptions.from_header(row["reading"]).remapped(fix.types, fix.orders)
        headers = headers | {READING: str(options), row_numbers.HEADER: numbers}
    is_gzipped = whole_headers is not None and body.startswith(GZIP_MAGIC)
    return Upload(row["screen_id"], row["received_ms"], body, is_gzipped, headers=headers)


def preview(warehouse: Warehouse, planned: Reprocessing) -> Preview:
    """What would become of the lines, and of the money. Nothing is written."""
    counts, airings = stage.preview(warehouse, planned.uploads)
    return Preview(counts, repricing.effect_of_lines(warehouse, airings) if airings.num_rows else [])


def apply(warehouse: Warehouse, planned: Reprocessing) -> int:
    """Take the lines to the main tables, and return their batch. The summaries follow later.

    Refuses if every line would be set aside again, so that no useless offset is stored.
    """
    with warehouse.exclusive_writer(batches.WRITER) as warehouse:
        stored = importer.import_stored(warehouse).start - 1
        if warehouse.value(SQL["already_reprocessed"], tables={"places": planned.places}, batch=stored):
            raise ProofplayError(
                phrase("Someone else has just reprocessed some of these lines. Look at them again.")
            )
        counts, _ = stage.preview(warehouse, planned.uploads)
        is_whole = 0 in planned.places["line_number"].to_numpy()  # Its lines get reasons of their own.
        if counts.set_aside == counts.received and not is_whole:
            raise ProofplayError(
                phrase(
                    "All %(count)s lines would be set aside again, so nothing was changed. `proofplay "
                    "set-aside show` gives their reasons and times.",
                    count=grouped(counts.received),
                )
            )
        batch = raw.store_table(warehouse, planned.uploads, reprocessed=planned.places)
        importer.import_stored(warehouse)
        return batch
