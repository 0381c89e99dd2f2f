"""Cutting an export into queries of a bounded size."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass
class Run:
    """Hours, or batches, both ends included."""

    first: int
    last: int
    lines: int


def of(counts: Iterable[tuple[int, int]], enough: int) -> list[Run]:
    """Rising numbers, each with its lines, in runs that close once they have `enough`."""
    runs: list[Run] = []
    for number, lines in counts:
        if not runs or runs[-1].lines >= enough:
            runs.append(Run(number, number, 0))
        runs[-1].last = number
        runs[-1].lines += lines
    return runs
