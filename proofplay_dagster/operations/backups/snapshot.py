"""The whole warehouse as of one moment, held still in a database of its own while it is read out.

The snapshot's tables are hard links to the parts of the real ones, so making it copies no row.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from string import Template
from typing import Any

import pyarrow as pa
from clickhouse_connect.driver.binding import quote_identifier

from proofplay_dagster import days
from proofplay_dagster.billing import closes
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import LockHeld
from proofplay_dagster.operations.backups.archive import Manifest
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

LOCK = "backup"  # Whoever takes a snapshot holds it.

# A piece is read and written in one go, so these set the memory of a backup and of its restore.
PIECE_ROWS = 500_000
PIECE_BYTES = 32 << 20


def tables(warehouse: Warehouse) -> list[str]:
    """Every table that stores rows."""
    return [row["name"] for row in warehouse.rows(SQL["tables"], database=warehouse.database)]


def count(warehouse: Warehouse, table: str) -> int:
    return int(warehouse.value(SQL["count"], database=warehouse.database, table=table))


@dataclass(frozen=True)
class Snapshot:
    warehouse: Warehouse
    tables: list[str]
    manifest: Manifest

    def rows(self, table: str) -> Iterator[pa.Table]:
        """All of a table, in pieces. Each is fetched while the one before it is being used."""
        name, rows_read = _database(self.warehouse), 0
        pieces = _pieces(self.warehouse.rows(SQL["parts"], snapshot=name, table=table))
        with ThreadPoolExecutor(1) as thread:
            asked = (
                thread.submit(self.warehouse.query, SQL["piece"], snapshot=name, table=table, **piece)
                for piece in pieces
            )
            upcoming = next(asked, None)
            while upcoming:
                rows, upcoming = upcoming.result(), next(asked, None)
                rows_read += rows.num_rows
                yield rows
        if rows_read != (held := self.warehouse.value(SQL["count"], database=name, table=table)):
            raise ProofplayError(
                f"The warehouse gave {rows_read:,} of the {held:,} rows of {table}. No backup was made."
            )


@contextmanager
def taken(warehouse: Warehouse) -> Iterator[Snapshot]:
    """The import, the catalogue and the books wait while the links are made, and no longer.

    Every other writer only derives rows from those, and then writes a watermark, in the same table or in
    one named `*_marks`. Each table is linked at one instant, watermarks first. So the snapshot is a state
    in which a crash could have left the warehouse, and every step already recovers from those.
    """
    name, names = _database(warehouse), tables(warehouse)

    def for_each_table(writer: Warehouse, statement: str) -> None:
        for table in map(quote_identifier, names):
            copy = f"{quote_identifier(name)}.{table}"
            writer.execute(Template(SQL[statement]).substitute(copy=copy, table=table))

    with warehouse.exclusive_writer(LOCK) as writer:
        writer.execute(SQL["drop"], snapshot=name)
        try:
            writer.execute(SQL["create_database"], snapshot=name)
            for_each_table(writer, "create_table")
            # A close takes these locks in the same order, so the two cannot deadlock.
            with writer.exclusive_writer(closes.WRITER), writer.exclusive_writer(batches.WRITER):
                for_each_table(writer, "link")
                manifest = _manifest(writer)
            yield Snapshot(writer, names, manifest)
        finally:
            writer.execute(SQL["drop"], snapshot=name)


def drop_abandoned(warehouse: Warehouse) -> None:
    """Drop the snapshot that a killed backup left, which would keep old parts on the disk for ever."""
    with suppress(LockHeld), warehouse.home.lock(LOCK, timeout=0), warehouse.exclusive_writer(LOCK) as writer:
        writer.execute(SQL["drop"], snapshot=_database(warehouse))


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


def _pieces(parts: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Stretches of a large part, or several small parts of one partition together."""
    for _, of_partition in groupby(parts, lambda part: part["partition_id"]):
        small: list[str] = []
        filled = 0.0
        for part in of_partition:
            share = max(part["rows"] / PIECE_ROWS, part["bytes"] / PIECE_BYTES)
            if share > 1:
                step = max(1, int(part["rows"] / share))
                for start in range(0, part["rows"], step):
                    yield {"parts": [part["name"]], "start": start, "stop": start + step}
                continue
            if filled + share > 1:
                yield {"parts": small, "start": 0, "stop": PIECE_ROWS}
                small, filled = [], 0
            small.append(part["name"])
            filled += max(share, 0.001)  # The names must fit in a query.
        if small:
            yield {"parts": small, "start": 0, "stop": PIECE_ROWS}
