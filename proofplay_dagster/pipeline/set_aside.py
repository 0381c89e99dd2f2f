"""`set_aside_lines`: what could not be accepted, with its bytes, origin and reason."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster.pipeline import parsing, upload_text
from proofplay_dagster.pipeline.lines import Reason, arrival, column
from proofplay_dagster.pipeline.raw import INSTANT
from proofplay_dagster.warehouse.client import Warehouse

_ROWS_AT_ONCE = 250_000
_REASONS = pa.array(["", *(reason.name.lower() for reason in Reason)])


def store(warehouse: Warehouse, batch: int, uploads: pa.Table, rejects: pa.Table) -> None:
    """Store rejected lines. Few uploads have any, so their text is inflated again rather than kept."""
    is_message = column(rejects, "line_number") == 0
    messages = rejects.filter(is_message)
    _insert(
        warehouse, batch, uploads, messages.append_column("text", uploads["body"].take(messages["upload"]))
    )

    rejects = rejects.filter(~is_message)
    if not rejects.num_rows:
        return
    rejects = rejects.take(np.argsort(arrival(rejects), kind="stable"))
    numbers = column(rejects, "upload")
    waiting: list[pa.Table] = []
    for piece in upload_text.pieces(uploads, np.unique(numbers).tolist(), []):
        if piece.uploads:
            begin, end = numbers.searchsorted([piece.uploads[0], piece.uploads[-1] + 1]).tolist()
            lines = piece.lines()
            for first in range(begin, end, _ROWS_AT_ONCE):
                some = rejects[first : min(end, first + _ROWS_AT_ONCE)]
                rows = (
                    column(lines, "upload").searchsorted(column(some, "upload"))
                    + column(some, "line_number")
                    - 1
                )
                waiting.append(some.append_column("text", pc.binary_slice(lines["text"].take(rows), 0, -1)))
                if sum(map(len, waiting)) >= _ROWS_AT_ONCE or first + len(some) == rejects.num_rows:
                    _insert(warehouse, batch, uploads, pa.concat_tables(waiting))
                    waiting.clear()


def _insert(warehouse: Warehouse, batch: int, uploads: pa.Table, rejects: pa.Table) -> None:
    if not rejects.num_rows:
        return
    origins = uploads.select(["origin", "source", "screen_id", "received_ms"]).take(rejects["upload"])
    boot, seq = parsing.numbers(rejects["text"], origins["screen_id"])
    rows = {
        "batch": pa.repeat(batch, rejects.num_rows),
        **{name: rejects[name] for name in ("upload", "line_number", "text")},
        **{name: origins[name] for name in ("origin", "source", "screen_id")},
        "received_at": origins["received_ms"].cast(INSTANT),
        "reason": _REASONS.take(rejects["reason"]),
        "boot": boot,
        "seq": seq,
    }
    warehouse.insert("set_aside_lines", pa.table(rows))
