"""Ranges of days or of instants, as pairs."""

from collections.abc import Iterable
from datetime import date
from typing import TypeVar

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
