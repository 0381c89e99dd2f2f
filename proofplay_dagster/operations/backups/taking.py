"""Backing up a running system: what waits in the broker, the warehouse, and the state."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, LockHeld
from proofplay_dagster.local import services
from proofplay_dagster.operations.backups import archive, incremental, latest, retention, snapshot, standing
from proofplay_dagster.operations.backups.destination import BACKUPS, open_destination
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.state.interface import Held
from proofplay_dagster.warehouse.client import Warehouse, WarehouseUnavailable
from proofplay_dagster.warehouse.connect import refuse_if_unused

_COPYING = "Copying the warehouse. Imports go on meanwhile."


@dataclass(frozen=True)
class Backup:
    """It holds every upload that was confirmed before it began, unless it has `broker_trouble`."""

    name: str
    manifest: archive.Manifest
    added_bytes: int
    broker_trouble: str

    def summary(self) -> dict[str, object]:
        return {**self.manifest.summary(), "bytes": self.added_bytes}

    def check_complete(self) -> None:
        if self.broker_trouble:
            raise ProofplayError(
                f"{self.name} can be restored, but lacks any uploads that wait in the broker. "
                f"{self.broker_trouble}"
            )


def to_file(warehouse: Warehouse, path: Path, tell: Callable[[str], None] = lambda _: None) -> Backup:
    """Write a whole backup as one new file."""
    with _alone(warehouse.home, wait=False):
        if path.exists():
            raise ProofplayError(f"{path} already exists. Name a new file, such as one with today's date.")
        trouble = _store_waiting(warehouse)
        with snapshot.taken(warehouse) as frozen, archive.writing(path, frozen.manifest) as out:
            for name, content in latest.state_files(warehouse.home).items():
                out.add_file(name, content)
            tell(_COPYING)
            for table in frozen.parts:
                for rows in frozen.rows(table):
                    out.add_rows(table, rows)
    standing.note_backup(warehouse.home)
    return Backup(str(path), frozen.manifest, path.stat().st_size, trouble)


def to_destination(
    warehouse: Warehouse,
    tell: Callable[[str], None] = lambda _: None,
    *,
    take_over: bool = False,
    wait: bool = False,
) -> Backup:
    """Copy what the destination lacks, and delete what has expired. `wait` is for another backup to end."""
    home = warehouse.home
    with _alone(home, wait=wait) as lock, standing.attempting(home, "backup"):
        destination = open_destination(home.settings)
        trouble = _store_waiting(warehouse)
        destination.claim(warehouse, take_over=take_over)
        held, ledgers = incremental.Inventory(destination), latest.ledgers(warehouse)
        with snapshot.taken(warehouse, partial(held.has, incremental.form_of(home.settings))) as frozen:
            files = latest.state_files(home)
            latest.save_access(home, always=True)  # After the snapshot, so that neither is older than it.
            latest.save_books(warehouse, always=True)
            tell(_COPYING)
            contents = incremental.copy(destination, held, frozen, files)
        lock.check()
        destination.check_owner(home, warehouse)  # It may have been taken over during the copy.
        name = destination.next_name(contents.manifest.taken_at)
        destination.save(f"{BACKUPS}/{name}", contents)  # A kill above this line leaves parts for the next.
        standing.note_backup(home, ledgers)
        retention.prune(destination, home.settings, lock.check)
    return Backup(name, contents.manifest, contents.added_bytes, trouble)


@contextmanager
def _alone(home: Home, *, wait: bool) -> Iterator[Held]:
    with ExitStack() as held:
        try:
            lock = held.enter_context(open_state(home).lock(snapshot.LOCK, timeout=None if wait else 5))
        except LockHeld:
            raise ProofplayError(f"Another backup of {home.path} is running. Wait for it to end.") from None
        yield lock


def _store_waiting(warehouse: Warehouse) -> str:
    """Store the uploads that only the broker has. Returns why that failed, or nothing."""
    trouble = ""
    try:
        with services.broker_reader(warehouse.home) as reader:
            while len(raw.drain(warehouse, reader, Stopwatch()).batches) == raw.MAX_BATCHES_A_RUN:
                pass
    except WarehouseUnavailable:
        raise
    except ProofplayError as error:  # A backup without them is better than none.
        trouble = str(error)
    refuse_if_unused(warehouse)
    return trouble
