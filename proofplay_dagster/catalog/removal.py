"""Taking entries out of the catalogue from a day on. Earlier days and earlier versions keep them."""

from collections.abc import Iterable
from datetime import date

from proofplay_dagster.catalog import retroactive_changes, store, timeline
from proofplay_dagster.catalog.changes import CatalogPlan, Change
from proofplay_dagster.catalog.entries import Problem, Refused
from proofplay_dagster.catalog.kinds import FOLLOWERS, Key, Kind, owner_key
from proofplay_dagster.catalog.review import Review
from proofplay_dagster.catalog.revision import Revision
from proofplay_dagster.catalog.store import NEVER_STORED, StoredTimeline
from proofplay_dagster.translation.phrases import phrase

_ENDING = phrase("Nothing was removed.")


def plan_removal(revision: Revision, kind: Kind, keys: Iterable[Key]) -> CatalogPlan:
    """What removing these entries would change. The `FOLLOWERS` of each go with it."""
    effective = revision.timing.effective
    day, keys = effective or revision.first_open, list(keys)
    stored = revision.stored(kind, [key[0] for key in keys] if kind.ranged else None)
    problems = []
    for key in dict.fromkeys(keys):
        if change := _removal(kind, key, stored.get(key, NEVER_STORED), day):
            revision.changes[kind][key] = change
        else:
            when = phrase(" on %(day)s or after", day=effective) if effective else ""
            cause = phrase("The catalogue has no %(entry)s%(when)s.", entry=kind.label(key), when=when)
            problems.append(Problem("", 0, cause))
    review = Review(revision)
    review.work_out()
    if problems := problems or [Problem.about(*fault) for fault in review.faults]:
        raise Refused(problems, _ENDING)
    retroactive_changes.check(revision)
    notes = review.notes()
    # These come last, since what an item contracts stays when one of its screens goes.
    for follower in FOLLOWERS.get(kind, ()):
        named = store.timelines(
            revision.warehouse, follower, revision.version, kind.key[0], [key[0] for key in keys]
        )
        for key, entry in named.items():
            if owner_key(kind, follower, key) in revision.changes[kind] and (
                change := _removal(follower, key, entry, day)
            ):
                revision.changes[follower][key] = change._replace(follows=True)
    return revision.plan(f"removal of {kind.name}", notes)


def _removal(kind: Kind, key: Key, stored: StoredTimeline, day: date) -> Change | None:
    if (shortened := timeline.replaced(stored.timeline, day, None)) == stored.timeline:
        return None
    return Change(kind, key, day, timeline.last_known(stored.timeline), None, shortened, stored.version)
