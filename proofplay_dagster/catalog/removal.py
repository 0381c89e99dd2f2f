"""Taking entries out of the catalogue from a day on. Earlier days and earlier versions keep them."""

from collections.abc import Iterable
from datetime import date

from proofplay_dagster.catalog import retroactive_changes, store, timeline
from proofplay_dagster.catalog.changes import Change, Plan
from proofplay_dagster.catalog.entries import Problem, Refused
from proofplay_dagster.catalog.kinds import BOOKINGS, HOURS, KINDS, ORDERS, SCREENS, Key, Kind
from proofplay_dagster.catalog.load import zones
from proofplay_dagster.catalog.store import NEVER_STORED, Stored
from proofplay_dagster.catalog.terms import current_version
from proofplay_dagster.warehouse.client import Warehouse

_FOLLOWERS = {SCREENS: (HOURS, BOOKINGS), ORDERS: (BOOKINGS,)}


def plan(
    warehouse: Warehouse,
    kind_name: str,
    keys: Iterable[Key],
    effective: date | None = None,
    *,
    last_closed: date | None = None,
) -> Plan:
    """What removing these entries would change. A screen or an order takes its hours and bookings along.

    A key is `(screen_id,)`, `(order_id,)`, `(screen_id, day)` or `(order_id, screen_id)`.
    """
    kind, keys = KINDS[kind_name], list(dict.fromkeys(keys))
    first_open = retroactive_changes.first_open_day(effective, last_closed)
    day = effective or first_open
    version = current_version(warehouse)
    ids = [key[0] for key in keys]
    stored = store.timelines(warehouse, kind, version, kind.key[0], ids)
    found = {key: _removal(kind, key, stored.get(key, NEVER_STORED), day) for key in keys}
    if unknown := [key for key, change in found.items() if not change]:
        when = f" on {effective} or after" * bool(effective)
        causes = [Problem("", 0, f"The catalogue has no {kind.label(key)}{when}.") for key in unknown]
        raise Refused(causes, "Nothing was removed.")
    changes = list(filter(None, found.values()))
    if not effective:
        screens = store.timelines(warehouse, SCREENS, version, "screen_id", ids)
        retroactive_changes.refuse_if_aired(warehouse, changes, zones(screens))
    for follower in _FOLLOWERS.get(kind, ()):
        for key, entry in store.timelines(warehouse, follower, version, kind.key[0], ids).items():
            if change := _removal(follower, key, entry, day):
                changes.append(change._replace(follows=True))
    return Plan(version, f"removal of {kind.name}", changes)


def _removal(kind: Kind, key: Key, stored: Stored, day: date) -> Change | None:
    if (shortened := timeline.replaced(stored.timeline, day, None)) == stored.timeline:
        return None
    return Change(kind, key, day, timeline.last_known(stored.timeline), None, shortened, stored.version)
