"""The whole warehouse as of one moment, held still in a database of its own while it is read out.

The snapshot's tables are hard links to the parts of the real ones, so making it copies no row.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from string import Template

import pyarrow as pa
from clickhouse_connect.driver.binding import format_str, quote_identifier

from proofplay_dagster import days
from proofplay_dagster.billing import closes
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import LockHeld
from proofplay_dagster.operations.backups.archive import Manifest
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.sql import statements
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

LOCK = "backup"  # Whoever takes a snapshot holds it.

# A piece is read and written in one go, so these set the memory of a backup and of its restore.
PIECE_ROWS = 500_000
PIECE_BYTES = 32 << 20


def tables(warehouse: Warehouse) -> list[str]:
    """Every table that stores rows."""
    return list(definitions(warehouse))


def definitions(warehouse: Warehouse) -> dict[str, str]:
    """For each of those, what follows its name in CREATE TABLE."""
    rows = warehouse.rows(SQL["tables"], database=warehouse.database)
    return {row["name"]: row["definition"] for row in rows}


def count(warehouse: Warehouse, table: str) -> int:
    return int(warehouse.value(SQL["count"], database=warehouse.database, table=table))


@dataclass(frozen=True)
class Part:
    table: str
    partition: str
    name: str
    hash: str  # Of its files. It is the same under any name.
    rows: int
    bytes: int  # Uncompressed.
    path: str  # On the engine's disk.


@dataclass(frozen=True)
class Snapshot:
    warehouse: Warehouse
    parts: dict[str, list[Part]]  # By table.
    definitions: dict[str, str]
    manifest: Manifest

    def pieces(self, parts: list[Part]) -> Iterator[Callable[[], pa.Table]]:
        """For each piece of some parts of one table, a function that reads its rows."""
        for together, start, stop in _pieces(parts):
            yield partial(self._read, together, start, stop)

    def rows(self, table: str) -> Iterator[pa.Table]:
        """All of a table, in pieces. Each is fetched while the one before it is being used."""
        with ThreadPoolExecutor(1) as thread:
            asked = map(thread.submit, self.pieces(self.parts.get(table, [])))
            upcoming = next(asked, None)
            while upcoming:
                rows, upcoming = upcoming.result(), next(asked, None)
                yield rows

    def _read(self, parts: list[Part], start: int, stop: int) -> pa.Table:
        table, names = parts[0].table, [part.name for part in parts]
        rows = self.warehouse.query(
            SQL["piece"], snapshot=_database(self.warehouse), table=table, parts=names, start=start, stop=stop
        )
        if rows.num_rows != (due := sum(min(part.rows, stop) - start for part in parts)):
            raise ProofplayError(
                f"The warehouse gave {rows.num_rows:,} of {due:,} rows of {table}. No backup was made."
            )
        return rows


@contextmanager
def taken(warehouse: Warehouse, is_stored: Callable[[Part], bool] = lambda _: False) -> Iterator[Snapshot]:
    """The import, the catalogue and the books wait while the links are made, and no longer.

    Every other writer only derives rows from those, and then writes a watermark, in the same partition or
    in a table named `*_marks`. Each partition is linked at one instant, watermarks first. So the snapshot is
    a state in which a crash could have left the warehouse, and every step already recovers from those.

    A part that `is_stored` is listed, but may not be linked, and so cannot be read.
    """
    name, defined = _database(warehouse), definitions(warehouse)
    with warehouse.exclusive_writer(LOCK) as writer:
        writer.execute(SQL["drop"], snapshot=name)
        try:
            writer.execute(SQL["create_database"], snapshot=name)
            # A close takes these locks in the same order, so the two cannot deadlock.
            with writer.exclusive_writer(closes.WRITER), writer.exclusive_writer(batches.WRITER):
                parts = {table: _link(writer, table, is_stored) for table in defined}
                manifest = _manifest(writer)
            yield Snapshot(
                writer, {table: parts[table] for table in parts if parts[table]}, defined, manifest
            )
        finally:
            writer.execute(SQL["drop"], snapshot=name)


def drop_abandoned(warehouse: Warehouse) -> None:
    """Drop the snapshot that a killed backup left, which would keep old parts on the disk for ever."""
    with (
        suppress(LockHeld),
        open_state(warehouse.home).lock(LOCK, timeout=0),
        warehouse.exclusive_writer(LOCK) as writer,
    ):
        writer.execute(SQL["drop"], snapshot=_database(warehouse))


def _link(writer: Warehouse, table: str, is_stored: Callable[[Part], bool]) -> list[Part]:
    """Only the partitions with a new part are linked, so the import's wait does not grow with the history."""

    def parts(database: str) -> list[Part]:
        return [Part(table, **row) for row in writer.rows(SQL["parts"], database=database, table=table)]

    def filled(statement: str, partition: str = "ALL") -> str:
        name = quote_identifier(table)
        copy = f"{quote_identifier(_database(writer))}.{name}"
        return Template(SQL[statement]).substitute(copy=copy, table=name, partition=partition)

    listed = parts(writer.database)
    if not (changed := {part.partition for part in listed if not is_stored(part)}):
        return listed
    writer.execute(filled("create_table"))
    if unchanged := [part for part in listed if part.partition not in changed]:
        for partition in changed:
            writer.execute(filled("link", f"ID {format_str(partition)}"))
        linked = parts(_database(writer))
        if {part.partition for part in linked} == changed:
            return unchanged + linked
        writer.execute(filled("unlink"))  # One has been dropped for a new build, which was not listed.
    writer.execute(filled("link"))
    return parts(_database(writer))


def _database(warehouse: Warehouse) -> str:
    return f"{warehouse.database}__backup_cut"


def _manifest(warehouse: Warehouse) -> Manifest:
    ledger = closes.ledger(warehouse)
    return Manifest(
        taken_at=days.now(warehouse.zone),
        timezone=warehouse.zone.key,
        first_day=warehouse.home.settings.first_day,
        migrations=[row["name"] for row in warehouse.rows(SQL["migrations"])],
        last_invoice=warehouse.value(SQL["last_invoice"]),
        last_closed_month=str(ledger[-1].month) if ledger else None,
    )


def _pieces(parts: list[Part]) -> Iterator[tuple[list[Part], int, int]]:
    """Stretches of a large part, or several small parts of one partition together."""
    for _, of_partition in groupby(parts, lambda part: part.partition):
        small: list[Part] = []
        filled = 0.0
        for part in of_partition:
            share = max(part.rows / PIECE_ROWS, part.bytes / PIECE_BYTES)
            if share > 1:
                step = max(1, int(part.rows / share))
                for start in range(0, part.rows, step):
                    yield [part], start, start + step
                continue
            if filled + share > 1:
                yield small, 0, PIECE_ROWS
                small, filled = [], 0
            small.append(part)
            filled += max(share, 0.001)  # The names must fit in a query.
        if small:
            yield small, 0, PIECE_ROWS
