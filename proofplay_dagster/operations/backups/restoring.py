"""Putting a backup into an empty home, and an empty warehouse.

Until it has finished, the home holds a marker that makes every other command refuse it.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from proofplay_dagster.billing import numbering
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import RESTORING, Home, sync_folder, write_durably
from proofplay_dagster.operations.backups import archive, snapshot
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse import schema
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

# What an empty home may hold. The folder of a local broker that survived has the uploads since the backup.
_HARMLESS = {"kafka", "locks", "lost+found", "timezone"}
_LEDGER = "migrations"
_STRICT = {"input_format_skip_unknown_fields": 0}  # A column that has no place is an error, not a loss.


def restore(
    settings: Settings,
    path: Path,
    *,
    keep_warehouse: bool = False,
    tell: Callable[[str], None] = lambda _: None,
) -> archive.Manifest:
    """Changes nothing unless the whole backup is sound. If it is killed, it can be run again."""
    if keep_warehouse and not settings.clickhouse_url:
        raise ProofplayError("There is no warehouse to keep: PROOFPLAY_CLICKHOUSE_URL is not set.")
    with archive.reading(path) as backup:
        _check_fits(backup.manifest, settings, path)
        _check_empty(settings.home)
        tell(f"Checking {path}.")
        backup.check()
        home = Home.open(settings, restoring=True)
        with home.lock(snapshot.LOCK, timeout=0):
            _check_empty(home.path)  # Another restore may have finished meanwhile.
            marker = home.path / RESTORING
            write_durably(marker, b"", replace=False)
            if not keep_warehouse:
                with open_warehouse(home) as warehouse:
                    _claim(warehouse, marker)
                    tell("Filling the warehouse.")
                    _fill(warehouse, backup)
                numbering.mark_unknown(home)
            _write_files(home, backup)  # Last: they replace the password of the engine that has just stopped.
            marker.unlink()
            sync_folder(home.path)
        return backup.manifest


def cautions(manifest: archive.Manifest, settings: Settings, kept_warehouse: bool) -> Iterator[str]:
    """What is left for the user to do, since a backup cannot know what happened after it."""
    yield "Revoke again any token, key or console user that was ended after the backup."
    yield "Stop again any e-mail that was stopped after the backup. See `proofplay mail list`."
    yield "Advertisers' links do not work until they are confirmed. See `proofplay link held`."
    if kept_warehouse:
        yield "Run `proofplay take-over`, so that this home may write the warehouse."
    else:
        yield "Enter again any catalogue change, credit, clock offset or imported file from after the backup."
        yield (
            f"The backup's last invoice is number {manifest.last_invoice}. The first close needs "
            "--last-number N, where N is the highest number ever issued, so that none is used twice."
        )
    if manifest.first_day != settings.first_day:
        yield f"Set PROOFPLAY_FIRST_DAY to {manifest.first_day}, as it was. It is now {settings.first_day}."


def _check_fits(manifest: archive.Manifest, settings: Settings, path: Path) -> None:
    if manifest.timezone != settings.timezone.key:
        raise ProofplayError(
            f"The days and months in {path} are counted in {manifest.timezone}, but PROOFPLAY_TIMEZONE is "
            f"{settings.timezone.key}. Set it to {manifest.timezone}."
        )
    if unknown := set(manifest.migrations) - {each.stem for each in schema.MIGRATIONS.glob("*.sql")}:
        raise ProofplayError(f"{path} has migration {min(unknown)}, from a newer release. Upgrade Proofplay.")


def _check_empty(home: Path) -> None:
    names = {path.name for path in home.glob("*")}
    if RESTORING not in names and (others := names - _HARMLESS):
        raise ProofplayError(
            f"{home} is not empty: it has {min(others)}. Set PROOFPLAY_HOME to a new folder."
        )


def _claim(warehouse: Warehouse, marker: Path) -> None:
    """Check that the warehouse is empty, and record it, so that a second attempt may clear it."""
    target = hashlib.sha256(repr(warehouse.home.settings.clickhouse_url).encode()).hexdigest().encode()
    if marker.read_bytes() == target:
        return
    if used := [
        table for table in snapshot.tables(warehouse) if table != _LEDGER and snapshot.count(warehouse, table)
    ]:
        if not marker.read_bytes():
            marker.unlink()
        raise ProofplayError(
            f"The database {warehouse.database} is not empty: {used[0]} has rows. Name a new one in "
            "PROOFPLAY_CLICKHOUSE_URL or, if it has outlived its home, give --keep-warehouse."
        )
    write_durably(marker, target)


def _fill(warehouse: Warehouse, backup: archive.Reader) -> None:
    tables = snapshot.tables(warehouse)
    if unknown := backup.manifest.tables.keys() - set(tables):
        raise ProofplayError(f"The backup has a table, {min(unknown)}, for which this release has no place.")
    with warehouse.exclusive_writer("restore") as writer, ThreadPoolExecutor(1) as thread:
        for table in tables:
            if snapshot.count(writer, table):
                writer.execute(SQL["empty"], table=table)
            insert: Future[None] | None = None
            for rows in backup.rows(table):  # Each is decoded while the one before it is being inserted.
                if insert:
                    insert.result()
                insert = thread.submit(writer.insert, table, rows, _STRICT)
            if insert:
                insert.result()
    # The ledger is now the backup's, so the migrations since then run again, this time over its rows.
    schema.migrate(warehouse)


def _write_files(home: Home, backup: archive.Reader) -> None:
    for name in backup.manifest.files:
        folder, _, file = name.partition("/")
        content = backup.file(name)
        if name == archive.CONSOLE_DATABASE:
            content = _with_access_suspended(content)
        write_durably(home.folder(folder) / file, content)


def _with_access_suspended(database: bytes) -> bytes:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.deserialize(database)
        connection.executescript(SQL["suspend_access"])
        return connection.serialize()
