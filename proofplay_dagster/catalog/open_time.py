"""The open time that an item is booked on, in a catalogue that is still being planned."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from proofplay_dagster import days
from proofplay_dagster.catalog import timeline
from proofplay_dagster.catalog.kinds import PLACES, Key, Terms
from proofplay_dagster.catalog.timeline import Timeline
from proofplay_verify.opening import Daypart, Opening
from proofplay_verify.ranges import Days, joined

Numbers = NDArray[np.int64]
Place = tuple[str, ...]  # A booking's screen_id, venue, venue_type, city and tag.

EVERYWHERE: Place = ("",) * 5

_BLOCK = 32  # Days are worked out, and remembered, this many at a time.
_NONE: Numbers = np.array([], np.int64)


def place_names(screen: Terms) -> list[tuple[str, str]]:
    """A screen's venue, venue type, city and tags, each after the column of a booking that can name it."""
    names = [(column, screen[column]) for column in PLACES[:3]] + [("tag", tag) for tag in screen["tags"]]
    return [(column, name) for column, name in names if name]


def place_words(screen: Terms) -> set[tuple[str, str]]:
    """The `place_names` in lower case, which is how the view `screen_places` matches them to bookings."""
    return {(column, name.lower()) for column, name in place_names(screen)}


class OpenTime:
    """Each period of each screen is a row. Rows with the same hours on the same days form a group."""

    def __init__(
        self, screens: Mapping[Key, Timeline], hours: Mapping[Key, Timeline], zone: ZoneInfo
    ) -> None:
        self._zone = zone
        exceptions: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        for (screen_id, day), periods in sorted(hours.items()):
            exceptions[screen_id] += [
                (day, *span, terms["ranges"]) for span, terms in timeline.spans(periods)
            ]
        patterns: dict[tuple[str, int, int, tuple[Any, ...]], int] = {}
        groups: dict[tuple[int, int, int], int] = {}
        group_of_row: list[int] = []
        self._rows: dict[tuple[str, str], list[int]] = defaultdict(list)
        for (screen_id,), periods in screens.items():
            for (first, last), terms in timeline.spans(periods):
                pattern = (
                    terms["timezone"],
                    terms["opens_s"],
                    terms["closes_s"],
                    tuple(exceptions.get(screen_id, ())),
                )
                group = (
                    patterns.setdefault(pattern, len(patterns)),
                    max(first, terms["active_from"], terms["added_on"]).toordinal(),
                    min(last, terms["active_until"]).toordinal(),
                )
                for word in (("screen_id", screen_id), *place_words(terms)):
                    self._rows[word].append(len(group_of_row))
                group_of_row.append(groups.setdefault(group, len(groups)))
        self._patterns = list(patterns)
        self._groups = np.array(list(groups), np.int64).reshape(-1, 3)
        self._group_of_row = np.array(group_of_row, np.int64)
        self.matching = lru_cache(maxsize=2**18)(self._matching)
        self._open = lru_cache(maxsize=128)(self._open_so_far)
        self._in_daypart = lru_cache(maxsize=512)(self._by_pattern_and_day)
        self._in_daypart_of_zone = lru_cache(maxsize=2048)(self._daypart_times)

    def booked(
        self, flight: Days, daypart: Daypart, bookings: Mapping[Days, Iterable[Place]]
    ) -> Iterator[tuple[int, int]]:
        """For each stretch of the flight: its screen-days with open time, and that time in ms."""
        start, end = flight[0].toordinal(), flight[1].toordinal() + 1
        spans = {
            (first.toordinal(), last.toordinal() + 1): np.concatenate([_NONE, *map(self.matching, places)])
            for (first, last), places in bookings.items()
        }
        edges = {start, end, *(edge for span in spans for edge in span if start < edge < end)}
        for since, until in pairwise(sorted(edges)) if start < end else ():
            chosen = np.zeros(len(self._group_of_row), np.bool_)
            for (first_day, end_day), rows in spans.items():
                if first_day <= since < end_day:
                    chosen[rows] = True
            counts = np.bincount(self._group_of_row[chosen], minlength=len(self._groups))
            pattern, active_from, active_until = self._groups[counts > 0].T
            counts = counts[counts > 0]
            for block in range(since // _BLOCK, (until - 1) // _BLOCK + 1) if len(counts) else ():
                first = np.clip(np.maximum(active_from, since) - block * _BLOCK, 0, _BLOCK)
                last = np.clip(np.minimum(active_until + 1, until) - block * _BLOCK, first, _BLOCK)
                totals = self._in_daypart(daypart, block)
                screen_days, open_ms = counts @ (totals[pattern, last] - totals[pattern, first])
                yield int(screen_days), int(open_ms)

    def _matching(self, place: Place) -> Numbers:
        """The rows that match all of a booking's filled cells."""
        words = zip(("screen_id", *PLACES), (place[0], *map(str.lower, place[1:])), strict=True)
        lists = sorted((self._rows.get(word, []) for word in words if word[1]), key=len)
        if not lists:
            return np.arange(len(self._group_of_row))
        if place[0]:  # A screen has few rows, and a city many.
            return np.array([row for row in lists[0] if all(_has(rows, row) for rows in lists[1:])], np.int64)
        return np.array(list(set(lists[0]).intersection(*lists[1:])), np.int64)

    def _open_so_far(self, block: int) -> list[tuple[Numbers, Numbers]]:
        """For each pattern: the instants at which it opens or closes, and the open time up to each."""
        around = [
            (day, days.start_ms(day, self._zone), days.end_ms(day, self._zone)) for day in _days(block, 3)
        ]
        curves = []
        for zone, opens_s, closes_s, exceptions in self._patterns:
            intervals = [(0, 0)]
            for day, start_ms, end_ms in around:
                in_force = {name: ranges for name, first, last, ranges in exceptions if first <= day <= last}
                opening = Opening(ZoneInfo(zone), (opens_s, closes_s), in_force, date.min, date.max)
                intervals += opening.intervals(start_ms, end_ms)
            instants = np.array(joined(intervals), np.int64).ravel()
            steps = np.diff(instants, prepend=0) * (np.arange(len(instants)) % 2)
            curves.append((instants, steps.cumsum()))
        return curves

    def _daypart_times(self, daypart: Daypart, block: int, zone: str) -> Numbers:
        """Rows of a measure, a day of the block, a start and an end.

        Measure 0 is the daypart that begins on that local day, which makes one screen-day even if it spans
        midnight. Measure 1 is its time within that network day, which is when it can be billed.
        """
        rows, local = [], ZoneInfo(zone)
        for number, day in enumerate(_days(block)):
            bounds = days.start_ms(day, self._zone), days.end_ms(day, self._zone)
            rows += [(1, number, *times) for times in daypart.intervals(local, *bounds)]
            if daypart.weekdays >> day.weekday() & 1:
                rows.append((0, number, *daypart.beginning_on(day, local)))
        return np.array(rows, np.int64)

    def _by_pattern_and_day(self, daypart: Daypart, block: int) -> Numbers:
        """Running totals of the days with open time in the daypart, and of that time."""
        totals = np.zeros((len(self._patterns), _BLOCK + 1, 2), np.int64)
        for pattern, (zone, *_), curve in zip(totals, self._patterns, self._open(block), strict=True):
            measure, day, start, end = self._in_daypart_of_zone(daypart, block, zone).T
            open_ms = np.rint(np.interp(end, *curve) - np.interp(start, *curve)).astype(np.int64)
            np.add.at(pattern, (day + 1, measure), open_ms)
        totals[:, :, 0] = totals[:, :, 0] > 0
        return totals.cumsum(axis=1)


def _days(block: int, margin: int = 0) -> list[date]:
    first = date.fromordinal(block * _BLOCK - margin)
    return days.between(first, first + timedelta(days=_BLOCK + 2 * margin - 1))


def _has(rows: list[int], row: int) -> bool:
    return rows[(n := bisect_left(rows, row)) : n + 1] == [row]
