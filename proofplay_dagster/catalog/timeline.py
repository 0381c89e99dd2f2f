"""An entry's terms over time."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from proofplay_dagster.catalog.kinds import Terms
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER
from proofplay_verify.ranges import Days

# The first day of each period, from BEGINNING on, and its terms: None while it is not in the catalogue.
Timeline = tuple[tuple[date, Terms | None], ...]

UNLISTED: Timeline = ((BEGINNING, None),)


def on(timeline: Timeline, day: date) -> Terms | None:
    return next(terms for first_day, terms in reversed(timeline) if first_day <= day)


def last_known(timeline: Timeline) -> Terms | None:
    return next((terms for _, terms in reversed(timeline) if terms), None)


def spans(timeline: Timeline) -> Iterator[tuple[Days, Terms]]:
    """The days and the terms of each period in which the entry is in the catalogue."""
    last_days = [*(day - timedelta(days=1) for day, _ in timeline[1:]), FOREVER]
    return (((first, last), terms) for (first, terms), last in zip(timeline, last_days, strict=True) if terms)


def aligned(*timelines: Timeline) -> list[tuple[date, list[Terms | None]]]:
    """Each day on which any of the timelines changes, with the terms of them all."""
    first_days = sorted({day for timeline in timelines for day, _ in timeline})
    return [(day, [on(timeline, day) for timeline in timelines]) for day in first_days]


def compact(periods: Iterable[tuple[date, Terms | None]]) -> Timeline:
    """With each run of equal terms as one period."""
    kept: list[tuple[date, Terms | None]] = []
    for period in periods:
        if not kept or kept[-1][1] != period[1]:
            kept.append(period)
    return tuple(kept)


def since(timeline: Timeline, names: Iterable[str]) -> date:
    """The day from which these terms have had their latest values, or the entry has been unlisted."""
    names = list(names)
    day, latest = timeline[-1]
    for first_day, terms in reversed(timeline):
        if not (terms and latest) or any(terms[name] != latest[name] for name in names):
            break
        day = first_day
    return day


def amended(timeline: Timeline, day: date, changes: Terms) -> Timeline:
    """With these terms from `day` on. The others stay as they were, later changes to them included."""
    periods = [(day, on(timeline, day)), *(period for period in timeline if period[0] > day)]
    later = [(first, terms and {**terms, **changes}) for first, terms in periods]
    return compact([*(period for period in timeline if period[0] < day), *later])


def replaced(timeline: Timeline, day: date, terms: Terms | None) -> Timeline:
    """With only these terms, or with none, from `day` on."""
    return compact([*(period for period in timeline if period[0] < day), (day, terms)])
