"""Stretches of time or of seq, as pairs that include their start and exclude their end."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import itemgetter

from proofplay_verify.ranges import joined

Interval = tuple[int, int]


def union(intervals: Iterable[Interval]) -> list[Interval]:
    """Disjoint and in order, as the other functions want them."""
    return joined((start, end) for start, end in intervals if start < end)


def meeting(whole: Interval, others: Sequence[Interval]) -> slice:
    """Which of `others` share something with `whole`."""
    start, end = whole
    if start >= end:
        return slice(0)
    return slice(bisect_right(others, start, key=itemgetter(1)), bisect_left(others, end, key=itemgetter(0)))


def within(whole: Interval, others: Sequence[Interval]) -> list[Interval]:
    """The parts of `whole` that `others` cover."""
    return [(max(whole[0], start), min(whole[1], end)) for start, end in others[meeting(whole, others)]]


def without(whole: Interval, others: Sequence[Interval]) -> list[Interval]:
    """The parts of `whole` that `others` leave."""
    edges = [whole[0], *(edge for part in within(whole, others) for edge in part), whole[1]]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


def length(intervals: Iterable[Interval]) -> int:
    return sum(end - start for start, end in intervals)
