"""What a load or a removal does to the catalogue."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from proofplay_dagster.catalog.kinds import BOOKINGS, HOURS, KINDS, Key, Kind, Terms, written
from proofplay_dagster.catalog.timeline import Timeline

# The terms that the billable rule reads, and those that only price its result. The rest describe.
JUDGING = frozenset(
    {"timezone", "opens_s", "closes_s", "active_from", "active_until"}
    | {"starts_on", "ends_on", "spot_ms", "has_bookings", "ranges"}
)
PRICING = frozenset({"audience", "pricing", "price", "contracted"})


class Change(NamedTuple):
    kind: Kind
    key: Key
    first_day: date
    before: Terms | None  # None if it is added.
    after: Terms | None  # None if it is removed.
    timeline: Timeline
    replaces: int
    follows: bool = False  # It comes or goes with its screen or order, whose own change covers it.

    @property
    def action(self) -> str:
        return "removed" if self.after is None else "added" if self.before is None else "changed"

    def terms(self) -> set[str]:
        """The terms that differ."""
        if self.before and self.after:
            return {name for name, value in self.after.items() if self.before[name] != value}
        return set(self.before or self.after or ())

    def differences(self) -> list[tuple[str, str, str]]:
        """Each term with its value before and after, in the words of the files."""
        kind, before, after = self.kind, self.before, self.after
        if kind.ranged:
            old, new = (_ranges(kind, terms["ranges"]) if terms else "" for terms in (before, after))
            return [("hours" if kind is HOURS else "days", old, new)]
        was, now = (_words(kind, terms) for terms in (before, after))
        if before and after:
            return [(name, was[name], now[name]) for name in now if was[name] != now[name]]
        old, new = ("; ".join(f"{name}: {text}" for name, text in w.items() if text) for w in (was, now))
        return [("", old, new)]


@dataclass(frozen=True)
class Plan:
    """Holds only for the version that it was made from, and the months then closed."""

    base_version: int
    source: str
    changes: list[Change]
    notes: list[str] = field(default_factory=list)

    @property
    def version(self) -> int:
        """The catalogue's version once the plan is applied."""
        return self.base_version + bool(self.changes)

    def rows(self) -> Iterator[dict[str, Any]]:
        """A row for each term that changes, as the history will show it."""
        for change in self.changes:
            alters_verdicts = not change.follows and not JUDGING.isdisjoint(change.terms())
            for term, before, after in change.differences():
                yield {
                    "kind": change.kind.name,
                    "order_id": "",
                    "screen_id": "",
                    "day": "",
                    **dict(zip(change.kind.key, change.key, strict=True)),
                    "action": change.action,
                    "term": term,
                    "before": before,
                    "after": after,
                    "first_day": change.first_day,
                    "alters_verdicts": alters_verdicts,
                }

    def summary(self) -> str:
        """Such as `screens: 2 added, 1 changed; orders: 1 added`."""
        counts = Counter((change.kind.name, change.action) for change in self.changes)
        by_kind = {
            name: ", ".join(
                f"{count:,} {action}" for (of, action), count in sorted(counts.items()) if of == name
            )
            for name in KINDS
        }
        return "; ".join(f"{name}: {text}" for name, text in by_kind.items() if text)


def _words(kind: Kind, terms: Terms | None) -> dict[str, str]:
    if not terms:
        return {}
    (words,) = written(kind, terms)
    if "has_bookings" in terms:
        words["runs_on"] = "booked screens" if terms["has_bookings"] else "any screen"
    return words


@lru_cache(maxsize=4096)
def _ranges(kind: Kind, ranges: tuple[tuple[Any, Any], ...]) -> str:
    pairs = [row.values() for row in written(kind, {"ranges": ranges})]
    if kind is BOOKINGS:
        return ", ".join(f"{a or 'start'} to {b or 'end'}" if a or b else "whole flight" for a, b in pairs)
    return ", ".join(f"{opens} to {closes}" if opens else "closed" for opens, closes in pairs)
