"""Which backups a destination keeps, and deleting the parts that none of those has."""

from collections.abc import Callable, Sequence
from datetime import timedelta

from proofplay_dagster.operations.backups import incremental
from proofplay_dagster.operations.backups.destination import BACKUPS, Destination, taken_at
from proofplay_dagster.operations.backups.encryption import Damaged
from proofplay_dagster.settings import Settings

ALL_KEPT = timedelta(hours=24)


def kept(names: Sequence[str], settings: Settings) -> set[str]:
    """Those of the last 24 hours, and the last of each of the latest days and months that have one.

    It counts from the newest backup and not from the clock, so neither a pause nor a clock that jumps can
    expire them all. `names` are oldest first.
    """
    times = {name: taken_at(name).astimezone(settings.timezone) for name in names}
    chosen = {name for name in names if abs(times[names[-1]] - times[name]) < ALL_KEPT}
    for period, count in (("%Y-%m-%d", settings.backup_days), ("%Y-%m", settings.backup_months)):
        last_of_period: dict[str, str] = {}
        for name in reversed(names):
            last_of_period.setdefault(f"{times[name]:{period}}", name)
        chosen.update(list(last_of_period.values())[:count])
    return chosen


def prune(destination: Destination, settings: Settings, check_lock: Callable[[], None]) -> None:
    """The caller must hold the backups' lock. A kill leaves only pieces that the next pruning deletes."""
    names = destination.backups()
    if not (expired := set(names) - kept(names, settings)):
        return
    stored, needed = incremental.Inventory(destination).files, set()
    try:
        for name in set(names) - expired:
            needed |= incremental.Reader(destination, name).piece_names()
    except Damaged as error:
        raise Damaged(
            f"The backup was made, but no old one was deleted. {error} That backup is lost: delete it."
        ) from None
    for name in expired:
        destination.storage.delete(f"{BACKUPS}/{name}")
    for piece in set().union(*stored.values()) - needed:
        check_lock()  # Another backup might be counting on it.
        destination.storage.delete(piece)
