"""Taking one version's changes back, as a new version. What later versions changed stays."""

from proofplay_dagster.catalog import retroactive_changes, store, timeline
from proofplay_dagster.catalog.changes import JUDGING, CatalogPlan, Change, differing
from proofplay_dagster.catalog.entries import Problem, Refused
from proofplay_dagster.catalog.kinds import BOOKINGS, FOLLOWERS, KINDS, Key, Kind, Terms, owner_key
from proofplay_dagster.catalog.revision import Revision
from proofplay_dagster.catalog.store import NEVER_STORED, StoredTimeline
from proofplay_dagster.catalog.timeline import UNLISTED, Timeline
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.translation.phrases import phrase

_LISTED = 50


class _ChangedSince(Exception):
    """A later version has changed the same term on the same day."""


def plan_undo(revision: Revision, version: int) -> CatalogPlan:
    """What undoing a version would change. Raises `Refused` if a later version builds on it."""
    warehouse = revision.warehouse
    if not 0 < version <= revision.version:
        raise ProofplayError(
            phrase(
                "The catalogue has no version %(version)s. See `proofplay catalog history`.", version=version
            )
        )
    later: dict[tuple[Kind, Key], int] = {}
    for kind in KINDS.values():
        if not (written := store.timelines(warehouse, kind, version, "version", [str(version)])):
            continue
        column, ids = (kind.key[0], {key[0] for key in written}) if kind.key else ("", None)
        earlier = store.timelines(warehouse, kind, version - 1, column, ids or ())
        now = revision.stored(kind, ids)
        for key, entry in written.items():
            try:
                if change := _undone(
                    kind, key, earlier.get(key, NEVER_STORED).timeline, entry.timeline, now[key]
                ):
                    revision.changes[kind][key] = change
            except _ChangedSince:
                later[kind, key] = now[key].version
    if later := later or _later_dependents(revision, version):
        problems = [
            Problem(
                "",
                0,
                phrase(
                    "Version %(number)s has changed the %(entry)s since.", number=n, entry=kind.label(key)
                ),
            )
            for (kind, key), n in later.items()
        ]
        raise Refused(problems[:_LISTED], phrase("Undo the later version first. Nothing was undone."))
    retroactive_changes.mark_moves(revision)
    return revision.plan(f"undo of version {version}", [])


def _undone(kind: Kind, key: Key, before: Timeline, after: Timeline, now: StoredTimeline) -> Change | None:
    restored = timeline.compact(
        (day, _reverted(*terms)) for day, terms in timeline.aligned(before, after, now.timeline)
    )
    periods = [(day, old, new) for day, (old, new) in timeline.aligned(now.timeline, restored) if old != new]
    if not periods:
        return None
    rejudges = any(JUDGING & differing(old, new) for _, old, new in periods)
    return Change(kind, key, *periods[0], restored, now.version, rejudges=rejudges)


def _reverted(before: Terms | None, after: Terms | None, now: Terms | None) -> Terms | None:
    """One period's terms, without what the version did to them."""
    if now in (before, after):
        return before
    if before == after or (before and after and not now):
        return now
    names = differing(before, after)
    if not (before and after and now) or any(now[name] not in (before[name], after[name]) for name in names):
        raise _ChangedSince
    return {**now, **{name: before[name] for name in names}}


def _later_dependents(revision: Revision, version: int) -> dict[tuple[Kind, Key], int]:
    """Later entries whose screen, order or item would go, or would no longer need a booking."""
    dependents = {}
    for kind, followers in FOLLOWERS.items():
        changes = revision.changes[kind]
        gone = {key for key, change in changes.items() if change.timeline == UNLISTED}
        freed = {
            key for key, change in changes.items() if change.terms() & {"has_bookings", "has_own_bookings"}
        }
        for follower in followers:
            if owners := gone | freed if follower is BOOKINGS else gone:
                ids = {key[0] for key in owners}
                for key, entry in store.timelines(
                    revision.warehouse, follower, revision.version, kind.key[0], ids
                ).items():
                    stays = (revision.changes[follower].get(key) or entry).timeline != UNLISTED
                    if stays and entry.version > version and owner_key(kind, follower, key) in owners:
                        dependents[follower, key] = entry.version
    return dependents
