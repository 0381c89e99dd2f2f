"""Cutting an export into queries of a bounded size."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass
class Chunk:
    """A range of hours or of batches, both ends included."""

    first: int
    last: int
    lines: int


def split(counts: Iterable[tuple[int, int]], enough: int) -> list[Chunk]:
    """Group rising numbers, each given with its lines, into chunks that close at `enough` lines."""
    chunks: list[Chunk] = []
    for number, lines in counts:
        if not chunks or chunks[-1].lines >= enough:
            chunks.append(Chunk(number, number, 0))
        chunks[-1].last = number
        chunks[-1].lines += lines
    return chunks
