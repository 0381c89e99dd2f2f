"""Ranges of days or of instants, as pairs."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import TypeVar

from proofplay_verify.days import DAY_MS

Point = TypeVar("Point", int, date)
Days = tuple[date, date]  # Both included.


def joined(ranges: Iterable[tuple[Point, Point]]) -> list[tuple[Point, Point]]:
    """The ranges in order, with those that meet made one."""
    result: list[tuple[Point, Point]] = []
    for start, end in sorted(ranges):
        if result and start <= result[-1][1]:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        else:
            result.append((start, end))
    return result


def meet(one: Days, other: Days) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]


def end_s(times: Sequence[int]) -> int:
    """Of a range that begins with `from_s` and `until_s`: its end, past 24:00 if it spans midnight."""
    return times[1] + DAY_MS // 1000 * (times[1] < times[0])


def times_meet(one: Sequence[int], other: Sequence[int]) -> bool:
    return one[0] < end_s(other) and other[0] < end_s(one)
