"""Putting a backup's tables into a warehouse, in the place of whatever it has."""

import hashlib
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from string import Template

import pyarrow as pa
from clickhouse_connect.driver.binding import quote_identifier

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.operations.backups import archive, incremental, snapshot
from proofplay_dagster.settings import Settings
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse import schema
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse

SQL = statements(__file__)

Backup = archive.Reader | incremental.Reader

_WRITER = "restore"
_STRICT = {"input_format_skip_unknown_fields": 0}  # A column that has no place is an error, not a loss.


def fill(warehouse: Warehouse, backup: Backup) -> None:
    if isinstance(backup, archive.Reader) or backup.contents.form == "rows":
        _insert_all(warehouse, backup.manifest.tables, backup.rows)
    elif incremental.form_of(warehouse.home.settings) == "files":
        _attach(warehouse, backup)
    else:  # A server cannot be handed files, so an embedded engine reads them out for it.
        with scratch(warehouse.home, backup) as settings, open_warehouse(Home.open(settings)) as embedded:
            fill(embedded, backup)
            with snapshot.taken(embedded) as frozen:
                _insert_all(warehouse, frozen.parts, frozen.rows)
    # The ledger is now the backup's, so the migrations since then run again, this time over its rows.
    schema.migrate(warehouse)


def replace(warehouse: Warehouse, table: str, pieces: Iterable[pa.Table]) -> None:
    with warehouse.exclusive_writer(_WRITER) as writer, ThreadPoolExecutor(1) as thread:
        _empty(writer, table)
        insert: Future[None] | None = None
        for rows in pieces:  # Each is decoded while the one before it is being inserted.
            if insert:
                insert.result()
            insert = thread.submit(writer.insert, table, rows, _STRICT)
        if insert:
            insert.result()


@contextmanager
def scratch(home: Home, backup: incremental.Reader) -> Iterator[Settings]:
    """The settings of an empty home with room for `backup`, which shares no service with the network.

    Its folder is always the same, so what a killed process left there is deleted by the next.
    """
    settings = home.settings
    name = f"scratch-{hashlib.sha256(bytes(home.path)).hexdigest()[:8]}"
    folder = (settings.backup_scratch_folder or home.path) / name
    with home.lock("scratch"):
        shutil.rmtree(folder, ignore_errors=True)
        _check_room(folder.parent, backup.stored_bytes())
        try:
            yield Settings(
                home=folder,
                cache=settings.cache,
                timezone=settings.timezone,
                first_day=settings.first_day,
                backup_url=settings.backup_url,
                backup_key=settings.backup_key,
            )
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _check_room(folder: Path, size: int) -> None:
    """The disk may be the warehouse's own, which must not be filled."""
    advice = "Set PROOFPLAY_BACKUP_SCRATCH_FOLDER to a folder with room for the whole warehouse."
    if not folder.is_dir():
        raise ProofplayError(f"{folder} is not a folder. {advice}")
    total, _, free = shutil.disk_usage(folder)
    if free < (needed := size + min(size, total // 10)):
        raise ProofplayError(
            f"{folder} has {free / 1e9:,.1f} GB free of {needed / 1e9:,.1f} needed. {advice}"
        )


def _insert_all(
    warehouse: Warehouse, tables: Collection[str], rows: Callable[[str], Iterable[pa.Table]]
) -> None:
    places = snapshot.tables(warehouse)
    if unknown := set(tables) - set(places):
        raise ProofplayError(f"The backup has a table, {min(unknown)}, for which this release has no place.")
    with warehouse.exclusive_writer(_WRITER) as writer:
        for table in places:
            replace(writer, table, rows(table))


def _attach(warehouse: Warehouse, backup: incremental.Reader) -> None:
    """Files fit only the table that wrote them. So a table that has changed since is made as it was."""
    present, contents = snapshot.definitions(warehouse), backup.contents

    def filled(statement: str, table: str) -> str:
        definition = contents.definitions[table]
        return Template(SQL[statement]).substitute(table=quote_identifier(table), definition=definition)

    with warehouse.exclusive_writer(_WRITER) as writer:
        for table in present:
            _empty(writer, table)
        for table in contents.parts:
            if present.get(table) != contents.definitions[table]:
                writer.execute(filled("define", table))
        folders = {row["name"]: Path(row["folder"], "detached") for row in writer.rows(SQL["folders"])}
        for left in (part for folder in folders.values() for part in folder.glob("*")):
            shutil.rmtree(left)  # By an attempt that was killed.
        try:
            backup.unpack(folders)
        except OSError as error:
            raise ProofplayError(f"{warehouse.home.path} cannot be written: {error.strerror}.") from error
        for table in contents.parts:
            writer.execute(filled("attach", table))
        if left_out := [part for folder in folders.values() for part in folder.glob("*")]:
            raise ProofplayError(f"The engine did not take the part {left_out[0]}.")


def _empty(writer: Warehouse, table: str) -> None:
    if snapshot.count(writer, table):
        writer.execute(SQL["empty"], table=table)
