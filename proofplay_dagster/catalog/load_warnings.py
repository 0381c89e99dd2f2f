"""What a load accepts, but was probably not meant."""

import unicodedata
from collections.abc import Callable, Collection, Iterator

from proofplay_dagster.catalog.entries import ParsedFiles
from proofplay_dagster.catalog.kinds import ORDERS, SCREENS, VENUES, Key, Kind
from proofplay_dagster.catalog.revision import Revision
from proofplay_dagster.translation.phrases import phrase, some

BuildingsNamed = Callable[[str], Collection[Key]]


def find(files: ParsedFiles, revision: Revision, buildings_named: BuildingsNamed) -> Iterator[str]:
    """Call it once the files are merged into the revision."""
    if revision.held_later:
        yield phrase(
            "Some terms already have these values, but only from a day after %(day)s: "
            "%(names)s. They stay so; --backdate applies them from %(day)s.",
            day=revision.timing.effective,
            names=some(revision.held_later),
        )
    yield from _late_cancellations(revision)
    for kind in (SCREENS, ORDERS):
        if loaded := files.entries[kind]:
            yield from _mangled_ids(revision, kind, loaded)
    if revision.changes[SCREENS] or revision.changes[VENUES]:
        yield from _empty_venues(revision, buildings_named)


def _late_cancellations(revision: Revision) -> Iterator[str]:
    if late := [
        key[0]
        for key, change in revision.changes[ORDERS].items()
        if change.after and "cancelled_on" in change.terms()
        if (day := change.after["cancelled_on"]) and change.first_day > day <= change.after["ends_on"]
    ]:
        yield phrase(
            "These orders are cancelled on a day before the change applies, and stay in flight until "
            "it does: %(names)s. To cancel them on that day, give it as --effective with --backdate, "
            "and add --correct-closed if its month is closed.",
            names=some(late),
        )


def _mangled_ids(revision: Revision, kind: Kind, loaded: Collection[Key]) -> Iterator[str]:
    absent = {key[0].lstrip("0"): key[0] for key in revision.stored(kind) if key not in loaded}
    if twins := [
        phrase("%(new)s beside %(old)s", new=new, old=absent[new])
        for (new,) in loaded
        if new in absent and revision.is_new(kind, (new,))
    ]:
        yield phrase(
            "New %(kind)s may have lost their leading zeros: %(names)s.", kind=kind.plural, names=some(twins)
        )
    if split := [new for (new,) in loaded if not unicodedata.is_normalized("NFC", new)]:
        yield phrase(
            "Some ids keep their accents as separate characters: %(names)s. They match "
            "only lines that do too. Type them again if the players do not.",
            names=some(split),
        )


def _empty_venues(revision: Revision, buildings_named: BuildingsNamed) -> Iterator[str]:
    if empty := [
        VENUES.rest_of_key(key)
        for key, periods in revision.timelines(VENUES).items()
        if periods[-1][1] and key not in buildings_named(key[0])
    ]:
        yield phrase("No screen is in these venues, so they earn nothing: %(names)s.", names=some(empty))
