"""Uploads as numbered lines of bytes, a few megabytes at a time."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proofplay_dagster.ingest.inflate import DamagedGzip, InflatesTooFar, inflate
from proofplay_dagster.pipeline.parsing import scanning
from proofplay_dagster.pipeline.parsing.formats import row_numbers
from proofplay_dagster.pipeline.parsing.lines import beside

_PIECE_BYTES = 4 * 1024 * 1024  # It is copied and read again, so it should stay in the processor's cache.
_PART_BYTES = 1024 * 1024  # Of one upload. A line costs far more in memory than its two bytes may.


@dataclass(frozen=True)
class Piece:
    """The text of uploads, or of parts of large ones, each ending in a newline."""

    uploads: list[int] = field(default_factory=list)
    texts: list[bytes] = field(default_factory=list)
    lines_before: list[int] = field(default_factory=list)  # In the same upload.
    row_numbers: pa.Array | None = None  # By upload, if they are from files: a list of their lines' rows.

    def lines(self) -> pa.Table:
        """`upload`, `line_number` and `text`, with its newline, for every line."""
        text = b"".join(self.texts)
        return self._numbered(text, scanning.line_offsets(text))

    def scanned(self) -> pa.Table:
        """The same, and their fields as a player's lines."""
        offsets, fields = scanning.scan(text := b"".join(self.texts), is_legacy=False)
        return beside(self._numbered(text, offsets), fields)

    def _numbered(self, text: bytes, offsets: NDArray[np.int32]) -> pa.Table:
        bounds = np.searchsorted(offsets, np.cumsum([0, *map(len, self.texts)], dtype=np.int32))
        sizes = np.diff(bounds)
        skipped = np.repeat(np.subtract(self.lines_before, bounds[:-1]).astype(np.uint32), sizes)
        uploads = np.repeat(np.array(self.uploads, np.uint32), sizes)
        numbers = np.arange(1, len(offsets), dtype=np.uint32) + skipped
        if (rows := self.row_numbers) is not None:
            numbers = rows.values.take(rows.offsets.to_numpy()[uploads] + numbers - 1)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
        texts = pa.Array.from_buffers(pa.binary(), len(uploads), buffers)
        return pa.table({"upload": uploads, "line_number": numbers, "text": texts})


def pieces(uploads: pa.Table, numbers: Iterable[int], unreadable: list[int]) -> Iterator[Piece]:
    """The uploads with these numbers. Those that have no text to give are added to `unreadable`."""
    screens, gzipped = uploads["screen_id"].to_pylist(), uploads["gzipped"].to_pylist()
    bodies = uploads["body"]
    rows = _row_numbers(uploads)
    piece, size = Piece(row_numbers=rows), 0
    for number in numbers:
        if not screens[number] and rows is None:  # No endpoint vouches for it.
            unreadable.append(number)
            continue
        if (body := bodies[number].as_py()) is None:  # It is set aside whole.
            continue
        try:
            text = (inflate(body) if gzipped[number] else body).removeprefix(BOM_UTF8)
        except (DamagedGzip, InflatesTooFar):
            unreadable.append(number)
            continue
        for lines_before, part in _parts(text if text.endswith(b"\n") else text + b"\n"):
            piece.uploads.append(number)
            piece.texts.append(part)
            piece.lines_before.append(lines_before)
            size += len(part)
            if size >= _PIECE_BYTES or len(part) >= _PART_BYTES:
                yield piece
                piece, size = Piece(row_numbers=rows), 0
    yield piece


def header(uploads: pa.Table, name: str) -> pa.Array:
    """Each upload's, or null."""
    return pc.map_lookup(uploads["headers"], name, "first").combine_chunks()


def _row_numbers(uploads: pa.Table) -> pa.Array | None:
    rows = header(uploads, row_numbers.HEADER)
    return None if rows.null_count else row_numbers.read(rows)


def _parts(text: bytes) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines, each with the number of lines before it."""
    begin = lines_before = 0
    while 0 < (end := text.find(b"\n", begin + _PART_BYTES) + 1) < len(text):
        yield lines_before, text[begin:end]
        begin, lines_before = end, lines_before + text.count(b"\n", begin, end)
    yield lines_before, text[begin:]
