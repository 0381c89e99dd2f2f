"""`set_aside_lines`: what could not be accepted, with its bytes, origin and reason."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster.pipeline.importing.raw import INSTANT
from proofplay_dagster.pipeline.parsing import parser, upload_text
from proofplay_dagster.pipeline.parsing.formats.options import READING
from proofplay_dagster.pipeline.parsing.lines import Reason, arrival, column
from proofplay_dagster.warehouse.client import Warehouse

_BYTES_AT_ONCE = 4 * 1024 * 1024
_REASONS = pa.array(["", *(reason.name.lower() for reason in Reason)])


def store(warehouse: Warehouse, batch: int, uploads: pa.Table, rejects: pa.Table) -> None:
    """Store rejected lines. Few uploads have any, so their text is inflated again rather than kept."""
    is_message = column(rejects, "line_number") == 0
    messages = rejects.filter(is_message)
    _insert(
        warehouse, batch, uploads, messages.append_column("text", uploads["body"].take(messages["upload"]))
    )

    if messages.num_rows:  # Else spare the copy: there may be millions.
        rejects = rejects.filter(~is_message)
    places = arrival(rejects)
    if (places[1:] < places[:-1]).any():
        rejects = rejects.take(np.argsort(places, kind="stable"))
        places.sort()
    waiting: list[pa.Table] = []
    for piece in upload_text.pieces(uploads, pc.unique(rejects["upload"]).to_pylist(), []):
        if piece.uploads:
            lines = piece.lines()
            own = arrival(lines)
            begin, end = places.searchsorted([own[0], own[-1] + 1]).tolist()
            texts = lines["text"].take(own.searchsorted(places[begin:end]))
            waiting.append(rejects[begin:end].append_column("text", pc.binary_slice(texts, 0, -1)))
            if sum(each.nbytes for each in waiting) >= _BYTES_AT_ONCE:
                _insert(warehouse, batch, uploads, pa.concat_tables(waiting))
                waiting.clear()
    if waiting:
        _insert(warehouse, batch, uploads, pa.concat_tables(waiting))


def _insert(warehouse: Warehouse, batch: int, uploads: pa.Table, rejects: pa.Table) -> None:
    if not rejects.num_rows:
        return
    origins = uploads.select(["origin", "source", "screen_id", "received_ms"]).take(rejects["upload"])
    boot, seq = parser.numbers(rejects["text"], origins["screen_id"])
    rows = {
        "batch": pa.repeat(batch, rejects.num_rows),
        **{name: rejects[name] for name in ("upload", "line_number", "text")},
        **{name: origins[name] for name in ("origin", "source", "screen_id")},
        "received_at": origins["received_ms"].cast(INSTANT),
        "reason": _REASONS.take(rejects["reason"]),
        "reading": upload_text.header(uploads, READING)
        .fill_null("")
        .dictionary_encode()
        .take(rejects["upload"]),
        "boot": boot,
        "seq": seq,
    }
    warehouse.insert("set_aside_lines", pa.table(rows))
