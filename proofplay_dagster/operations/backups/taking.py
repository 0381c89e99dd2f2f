"""Backing up a running system: what waits in the broker, the warehouse, and the home's own files."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, LockHeld
from proofplay_dagster.local import services
from proofplay_dagster.operations.backups import archive, snapshot
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.client import Warehouse, WarehouseUnavailable
from proofplay_dagster.warehouse.connect import open_warehouse, refuse_if_unused

_RECORD = "backed-up"  # An empty file in the home, touched by each backup.


@dataclass(frozen=True)
class Backup:
    manifest: archive.Manifest
    broker_trouble: str  # Why the backup lacks the uploads that wait in the broker, if it does.


def back_up(settings: Settings, path: Path, tell: Callable[[str], None] = lambda _: None) -> Backup:
    """Write a backup that holds every upload that was confirmed before this call."""
    home = Home.existing(settings)
    with ExitStack() as held:
        try:
            held.enter_context(home.lock(snapshot.LOCK, timeout=5))
        except LockHeld:
            raise ProofplayError(f"Another backup of {home.path} is running. Wait for it to end.") from None
        if path.exists():
            raise ProofplayError(f"{path} already exists. Name a new file, such as one with today's date.")
        warehouse = held.enter_context(open_warehouse(home))
        trouble = _store_waiting(warehouse)
        refuse_if_unused(warehouse)
        with snapshot.taken(warehouse) as frozen, archive.writing(path, frozen.manifest) as out:
            for name, content in _files(home):
                out.add_file(name, content)
            tell("Copying the warehouse. Imports go on meanwhile.")
            for table in frozen.tables:
                for rows in frozen.rows(table):
                    out.add_rows(table, rows)
    (home.path / _RECORD).touch()
    return Backup(frozen.manifest, trouble)


def last_made_ms(home: Home) -> int | None:
    """When a backup of this home was last completed."""
    record = home.path / _RECORD
    return int(record.stat().st_mtime * 1000) if record.exists() else None


def _store_waiting(warehouse: Warehouse) -> str:
    """Store the uploads that only the broker has. Returns why that failed, or nothing."""
    try:
        with services.broker_reader(warehouse.home) as reader:
            while len(raw.drain(warehouse, reader, Stopwatch()).batches) == raw.MAX_BATCHES_A_RUN:
                pass
    except WarehouseUnavailable:
        raise
    except ProofplayError as error:  # A backup without them is better than none.
        return str(error)
    return ""


def _files(home: Home) -> Iterator[tuple[str, bytes]]:
    try:
        for path in sorted(home.folder("secrets").glob("[!.]*")):
            yield f"secrets/{path.name}", path.read_bytes()
        if (home.path / archive.CONSOLE_DATABASE).exists():
            with (
                closing(sqlite3.connect(home.path / archive.CONSOLE_DATABASE, timeout=30)) as live,
                closing(sqlite3.connect(":memory:")) as copy,
            ):
                live.backup(copy)  # Of one transaction, whatever the console is writing.
                yield archive.CONSOLE_DATABASE, copy.serialize()
    except (OSError, sqlite3.Error) as error:
        raise ProofplayError(
            f"The files of {home.path} cannot be read: {error}. No backup was made."
        ) from error
