"""`set_aside_lines`: what could not be accepted, with its bytes, origin and reason."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from player_agent.protocol import MAX_LINE_BYTES
from proofplay_dagster.days import DAY_MS
from proofplay_dagster.pipeline.importing.raw import INSTANT, PLAYER
from proofplay_dagster.pipeline.parsing import parser, upload_text
from proofplay_dagster.pipeline.parsing.formats.options import READING
from proofplay_dagster.pipeline.parsing.lines import AUTHOR, Reason, arrival, column
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

# How much junk is kept of each screen on each UTC day of receipt. The rest is counted.
JUNK_LINES_A_DAY = 1000
JUNK_BYTES_A_DAY = 2 * 1024 * 1024

_BYTES_AT_ONCE = 4 * 1024 * 1024
_REASONS = pa.array(["", *(reason.name.lower() for reason in Reason)])


def store(warehouse: Warehouse, batch: int, uploads: pa.Table, rejects: pa.Table) -> None:
    """Store rejected lines. Few uploads have any, so their text is inflated again rather than kept."""
    is_message = column(rejects, "line_number") == 0
    messages = rejects.filter(is_message)
    if messages.num_rows:
        whole = uploads.take(messages["upload"])
        rows = _rows(batch, uploads, messages.append_column("text", whole["body"]))
        warehouse.insert("set_aside_lines", rows.append_column("headers", whole["headers"]))
        rejects = rejects.filter(~is_message)
    if not rejects.num_rows:
        return
    places = arrival(rejects)
    if (places[1:] < places[:-1]).any():
        rejects = rejects.take(np.argsort(places, kind="stable"))
        places.sort()
    allowance = _JunkAllowance(warehouse, uploads)
    waiting: list[pa.Table] = []
    for piece in upload_text.pieces(uploads, pc.unique(rejects["upload"]).to_pylist(), []):
        if piece.uploads:
            lines = piece.lines()
            arrivals = arrival(lines)
            begin, end = places.searchsorted([arrivals[0], arrivals[-1] + 1]).tolist()
            texts = lines["text"].take(arrivals.searchsorted(places[begin:end]))
            if begin < end:
                some = rejects[begin:end].append_column("text", pc.binary_slice(texts, 0, -1))
                waiting.append(allowance.kept(_rows(batch, uploads, some)))
            if sum(each.nbytes for each in waiting) >= _BYTES_AT_ONCE:
                warehouse.insert("set_aside_lines", pa.concat_tables(waiting))
                waiting.clear()
    if waiting:
        warehouse.insert("set_aside_lines", pa.concat_tables(waiting))
    warehouse.insert("set_aside_lines", allowance.counted())


def _rows(batch: int, uploads: pa.Table, rejects: pa.Table) -> pa.Table:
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
    return pa.table(rows)


class _JunkAllowance:
    """Bounds what a screen can store with junk: unreadable lines that have no boot and seq, or are overlong.

    No fix can make a play of junk. Past the allowance, a screen gets one row in a batch, with the count.
    """

    def __init__(self, warehouse: Warehouse, uploads: pa.Table) -> None:
        # Files and reprocessed lines are an operator's choice, and are kept whole.
        is_bounded = uploads["source"][0].as_py() == PLAYER and upload_text.header(uploads, AUTHOR).null_count
        self._is_bounded = bool(is_bounded)
        day_ms = int(column(uploads, "received_ms").min()) // DAY_MS * DAY_MS
        used = warehouse.rows(SQL["junk"], since_ms=day_ms, max_line_bytes=MAX_LINE_BYTES)
        self._lines = Counter({row["screen_id"]: row["lines"] for row in used})
        self._bytes = Counter({row["screen_id"]: row["bytes"] for row in used})
        self._excess: Counter[str] = Counter()
        self._first_excess: list[pa.Table] = []

    def kept(self, rows: pa.Table) -> pa.Table:
        if not self._is_bounded:
            return rows
        sizes = pc.binary_length(rows["text"]).to_numpy()
        is_junk = pc.equal(rows["reason"], "unreadable").to_numpy() & (
            rows["seq"].is_null().to_numpy() | (sizes >= MAX_LINE_BYTES)
        )
        screens = rows["screen_id"].combine_chunks().dictionary_encode()
        is_kept = np.ones(rows.num_rows, np.bool_)
        for number, screen in enumerate(screens.dictionary.to_pylist()):
            junk = np.flatnonzero(is_junk & (screens.indices.to_numpy() == number))
            fitting = int(
                np.cumsum(sizes[junk]).searchsorted(JUNK_BYTES_A_DAY - self._bytes[screen], "right")
            )
            room = min(fitting, max(JUNK_LINES_A_DAY - self._lines[screen], 0))
            self._lines[screen] += room
            self._bytes[screen] += int(sizes[junk[:room]].sum())
            if len(excess := junk[room:]):
                is_kept[excess] = False
                if screen not in self._excess:
                    self._first_excess.append(rows.drop_columns("text").take(excess[:1]))
                self._excess[screen] += len(excess)
        return rows.filter(is_kept)

    def counted(self) -> pa.Table:
        """A row without text for each screen that went past its allowance, at the first such line."""
        if not self._excess:
            return pa.table({})
        return pa.concat_tables(self._first_excess).append_column("line_count", [list(self._excess.values())])
