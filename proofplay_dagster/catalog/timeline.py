"""An entry's terms over time."""

from collections.abc import Iterable
from datetime import date

from proofplay_dagster.catalog.kinds import Terms
from proofplay_dagster.catalog.terms import BEGINNING

# The first day of each period, from BEGINNING on, and its terms: None while it is not in the catalogue.
Timeline = tuple[tuple[date, Terms | None], ...]

UNLISTED: Timeline = ((BEGINNING, None),)


def on(timeline: Timeline, day: date) -> Terms | None:
    return next(terms for first_day, terms in reversed(timeline) if first_day <= day)


def last_known(timeline: Timeline) -> Terms | None:
    return next((terms for _, terms in reversed(timeline) if terms), None)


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
    return _from(timeline, day, [(first, terms and {**terms, **changes}) for first, terms in timeline])


def replaced(timeline: Timeline, day: date, terms: Terms | None) -> Timeline:
    """With only these terms, or with none, from `day` on."""
    return _from(timeline, day, [(BEGINNING, terms)])


def _from(timeline: Timeline, day: date, later: list[tuple[date, Terms | None]]) -> Timeline:
    periods = [period for period in timeline if period[0] < day]
    for period in [(day, on(tuple(later), day)), *(period for period in later if period[0] > day)]:
        if not periods or periods[-1][1] != period[1]:
            periods.append(period)
    return tuple(periods)
