"""Uploads as numbered lines of bytes, a few megabytes at a time."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from proofplay_dagster.ingest.inflate import DamagedGzip, InflatesTooFar, inflate

_PIECE_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True)
class Piece:
    """The text of whole uploads, each ending in a newline."""

    uploads: list[int]
    texts: list[bytes]

    def lines(self) -> pa.Table:
        """`upload`, `line_number` and `text`, with its newline, for every line."""
        text = b"".join(self.texts)
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
        offsets = np.concatenate([[0], ends], dtype=np.int32)
        bounds = np.searchsorted(offsets, np.cumsum([0, *map(len, self.texts)])).astype(np.uint32)
        sizes = np.diff(bounds)
        return pa.table(
            {
                "upload": np.repeat(np.array(self.uploads, np.uint32), sizes),
                "line_number": np.arange(1, len(ends) + 1, dtype=np.uint32) - np.repeat(bounds[:-1], sizes),
                "text": pa.Array.from_buffers(
                    pa.binary(), len(ends), [None, pa.py_buffer(offsets), pa.py_buffer(text)]
                ),
            }
        )


def pieces(uploads: pa.Table, numbers: Iterable[int], unreadable: list[int]) -> Iterator[Piece]:
    """The uploads with these numbers. Those that have no text to give are added to `unreadable`."""
    screens, gzipped = uploads["screen_id"].to_pylist(), uploads["gzipped"].to_pylist()
    bodies = uploads["body"].to_pylist()
    piece, size = Piece([], []), 0
    for number in numbers:
        if not screens[number]:  # No endpoint vouches for it.
            unreadable.append(number)
            continue
        try:
            text = (inflate(bodies[number]) if gzipped[number] else bodies[number]).removeprefix(BOM_UTF8)
        except (DamagedGzip, InflatesTooFar):
            unreadable.append(number)
            continue
        piece.uploads.append(number)
        piece.texts.append(text if text.endswith(b"\n") else text + b"\n")
        size += len(text)
        if size >= _PIECE_BYTES:
            yield piece
            piece, size = Piece([], []), 0
    yield piece
