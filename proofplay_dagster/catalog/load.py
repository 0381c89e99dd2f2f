"""Merging files into the catalogue: plan what will change, then apply it.

Nothing here knows of invoices. `proofplay_dagster.billing.amendments` adds the closed months and the effect
on money, and is what commands call.
"""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from proofplay_dagster.catalog import entries, retroactive_changes, store, timeline
from proofplay_dagster.catalog.changes import Change, Plan
from proofplay_dagster.catalog.entries import Entry, Reading, Refused
from proofplay_dagster.catalog.kinds import ALWAYS_OPEN, BOOKINGS, HOURS, ORDERS, SCREENS, Key, Kind, Terms
from proofplay_dagster.catalog.phrases import listed, phrase
from proofplay_dagster.catalog.ranges import Days, joined, meet
from proofplay_dagster.catalog.store import NEVER_STORED, Stored
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER, current_version
from proofplay_dagster.catalog.timeline import UNLISTED
from proofplay_dagster.warehouse.client import Warehouse

# Terms that mean something only together, so that neither is ever applied to a period without the other.
_PAIRS = ({"opens_s", "closes_s"}, {"pricing", "price"})


def load(
    warehouse: Warehouse,
    paths: Iterable[Path],
    effective: date | None = None,
    *,
    last_closed: date | None = None,
    author: str | None = None,
) -> Plan:
    """Plan and apply in one step."""
    with warehouse.exclusive_writer("catalog") as writer:
        planned = plan(writer, paths, effective, last_closed=last_closed)
        apply(writer, planned, author)
    return planned


def plan(
    warehouse: Warehouse,
    paths: Iterable[Path],
    effective: date | None = None,
    *,
    last_closed: date | None = None,
    backdate: bool = False,
) -> Plan:
    """What loading these files or folders would change. Raises `Refused` with every problem.

    A term changes if it differs from its latest value. With `backdate`, one that has that value only
    from a day after `effective` takes it from `effective`.
    """
    first_open = retroactive_changes.first_open_day(effective, last_closed)
    reading = entries.read(paths, warehouse.zone)
    version = current_version(warehouse)
    stored = {kind: store.timelines(warehouse, kind, version) for kind in (SCREENS, ORDERS)}
    for kind in (HOURS, BOOKINGS):
        ids = {key[0] for key in reading.entries[kind]}
        stored[kind] = store.timelines(warehouse, kind, version, kind.key[0], ids)
    merge = _Merge(reading, stored, effective, first_open, backdate)
    changes = merge.changes()
    if reading.problems:
        raise Refused(reading.problems)
    if not effective:
        existing = [
            change for change in changes if change.kind.ranged or not merge.is_new(change.kind, *change.key)
        ]
        retroactive_changes.refuse_if_aired(warehouse, existing, zones(stored[SCREENS]))
    return Plan(version, ", ".join(reading.sources), changes, reading.notes + merge.notes())


def apply(warehouse: Warehouse, planned: Plan, author: str | None = None) -> int:
    """Make a plan the next version, all or nothing. Returns the catalogue's version."""
    with store.draft(warehouse, planned) as writer:
        store.publish(writer, planned, author)
    return planned.version


def zones(screens: Mapping[Key, Stored]) -> dict[str, str]:
    known = ((key[0], timeline.last_known(stored.timeline)) for key, stored in screens.items())
    return {screen_id: terms["timezone"] for screen_id, terms in known if terms}


@dataclass
class _Merge:
    reading: Reading
    stored: dict[Kind, dict[Key, Stored]]
    effective: date | None
    first_open: date
    backdate: bool
    held_later: list[str] = field(default_factory=list)

    def changes(self) -> list[Change]:
        screens = [self._change(SCREENS, key, terms) for key, terms in self._whole(SCREENS).items()]
        hours, bookings = self._ranged(HOURS), self._ranged(BOOKINGS)
        orders = self._whole(ORDERS)
        for order_id in dict.fromkeys(change.key[0] for change in bookings):
            terms = orders.get((order_id,)) or self._latest(ORDERS, (order_id,))
            if terms:
                orders[order_id,] = {**terms, "has_bookings": True}
        # A booking that takes effect before the order's first one ends its free run sooner.
        booked_sooner = {change.key[:1] for change in bookings if self.effective and not change.follows}
        ordered = [
            self._change(ORDERS, key, terms, backdated={"has_bookings"} if key in booked_sooner else set())
            for key, terms in orders.items()
        ]
        return [*filter(None, screens), *hours, *filter(None, ordered), *bookings]

    def notes(self) -> list[str]:
        notes: list[str] = []
        if self.held_later:
            notes.append(
                phrase(
                    "Some terms already have these values, but only from a day after %(day)s: "
                    "%(names)s. They stay so; --backdate applies them from %(day)s.",
                    day=self.effective,
                    names=_some(self.held_later),
                )
            )
        for kind in (SCREENS, ORDERS):
            loaded = self.reading.entries[kind]
            absent = {key[0].lstrip("0"): key[0] for key in self.stored[kind] if key not in loaded}
            if twins := [
                phrase("%(new)s beside %(old)s", new=new, old=absent[new])
                for (new,) in loaded
                if new in absent and self.is_new(kind, new)
            ]:
                notes.append(
                    phrase(
                        "New %(kind)s may have lost their leading zeros: %(names)s.",
                        kind=kind.plural,
                        names=_some(twins),
                    )
                )
            if split := [new for (new,) in loaded if not unicodedata.is_normalized("NFC", new)]:
                notes.append(
                    phrase(
                        "Some ids keep their accents as separate characters: %(names)s. They match "
                        "only lines that do too. Type them again if the players do not.",
                        names=_some(split),
                    )
                )
        return notes

    def is_new(self, kind: Kind, identifier: str) -> bool:
        return self.stored[kind].get((identifier,), NEVER_STORED).timeline == UNLISTED

    def _latest(self, kind: Kind, key: Key) -> Terms | None:
        return self.stored[kind].get(key, NEVER_STORED).timeline[-1][1]

    def _check_known(self, entry: Entry, kind: Kind, identifier: str) -> None:
        key = (identifier,)
        if not (
            key in self.reading.entries[kind] or self._latest(kind, key) or (kind, key) in self.reading.faulty
        ):
            cause = phrase("%(entry)s is neither in the catalogue nor in these files", entry=kind.label(key))
            self.reading.refuse(entry.place, entry.row, cause)

    def _whole(self, kind: Kind) -> dict[Key, Terms]:
        """Each screen or order of the files, with its stored terms where the files have no column."""
        blank = {column.term: column.blank for column in kind.terms}
        blank |= (
            {"has_bookings": False} if kind is ORDERS else {**ALWAYS_OPEN, "timezone": self.reading.zone.key}
        )
        whole: dict[Key, Terms] = {}
        for key, entry in self.reading.entries[kind].items():
            known = timeline.last_known(self.stored[kind].get(key, NEVER_STORED).timeline)
            terms = whole[key] = {**(known or blank), **entry.terms}
            for cause in entries.contradictions(terms):
                self.reading.refuse(entry.place, entry.row, cause)
            if terms.get("makes_good") == key[0]:
                self.reading.refuse(entry.place, entry.row, phrase("an order cannot make good itself"))
            elif terms.get("makes_good") and terms["makes_good"] != (known or blank)["makes_good"]:
                self._check_known(entry, ORDERS, terms["makes_good"])
        return whole

    def _ranged(self, kind: Kind) -> list[Change]:
        owners = (ORDERS, SCREENS) if kind is BOOKINGS else (SCREENS,)
        changes = []
        alike: dict[tuple[int, int, bool], Change | None] = {}  # Most entries share their terms with many.
        for key, entry in self.reading.entries[kind].items():
            follows = False
            for owner, identifier in zip(owners, key, strict=False):
                self._check_known(entry, owner, identifier)
                follows = follows or self.is_new(owner, identifier)
            case = (id(entry.terms), id(self.stored[kind].get(key)), follows)
            if case not in alike:
                ranges = self._booked(key, entry) if kind is BOOKINGS else sorted(entry.terms["ranges"])
                alike[case] = self._change(kind, key, {"ranges": tuple(ranges)}, follows)
            if change := alike[case]:
                changes.append(Change(kind, key, *change[2:]))
        return changes

    def _booked(self, key: Key, entry: Entry) -> list[Days]:
        """A booking's rows take the place of the stored ranges that they overlap. The others stay."""
        before: tuple[Days, ...] = (self._latest(BOOKINGS, key) or {"ranges": ()})["ranges"]
        starts_on, ends_on = before[-1] if before else (BEGINNING, FOREVER)
        given = joined((first or starts_on, last or ends_on) for first, last in entry.terms["ranges"])
        for first, last in given:
            for cause in entries.contradictions({"starts_on": first, "ends_on": last}):
                self.reading.refuse(entry.place, entry.row, cause)
        return sorted(given + [old for old in before if not any(meet(old, new) for new in given)])

    def _change(
        self, kind: Kind, key: Key, terms: Terms, follows: bool = False, backdated: Iterable[str] = ()
    ) -> Change | None:
        version, old = self.stored[kind].get(key, NEVER_STORED)
        if (latest := old[-1][1]) is None:
            is_new = follows or (old == UNLISTED and not kind.ranged)
            day = BEGINNING if is_new else self.effective or max(self.first_open, old[-1][0])
            return Change(kind, key, day, None, terms, timeline.replaced(old, day, terms), version, follows)

        names = {name for name, value in terms.items() if latest[name] != value}
        before = dict(latest)
        if self.effective:
            for name in terms.keys() - names:
                if (since := timeline.since(old, [name])) <= self.effective:
                    continue
                if self.backdate or name in backdated:
                    names.add(name)
                    if earlier := timeline.on(old, date.fromordinal(since.toordinal() - 1)):
                        before[name] = earlier[name]
                    else:  # It was not listed yet.
                        new = timeline.replaced(old, self.effective, terms)
                        return Change(kind, key, self.effective, None, terms, new, version)
                elif name != "has_bookings":
                    self.held_later.append(phrase("%(entry)s from %(day)s", entry=kind.label(key), day=since))
        if not names:
            return None
        # With no day given, a change corrects the latest values and leaves what came before them.
        day = self.effective or max(self.first_open, timeline.since(old, names))
        names = names.union(*(pair for pair in _PAIRS if pair & names))
        if kind.ranged:
            new = timeline.replaced(old, day, terms)
        else:
            new = timeline.amended(old, day, {name: terms[name] for name in names})
        return Change(kind, key, day, before, terms, new, version)


def _some(names: Iterable[str]) -> str:
    names = sorted(set(names))
    return phrase("%(names)s and others", names=listed(names[:5])) if names[5:] else listed(names)
