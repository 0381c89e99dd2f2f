"""The ledgers that say how far each batch has come.

A step writes its rows, then its ledger row. Killed in between, it leaves rows that no reader
counts, and its next attempt deletes them before it starts again.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

WRITER = "import"  # Of every table from raw_uploads to plays.


@dataclass(frozen=True)
class Progress:
    """The last batch that each step has finished. Batches are numbered from 1 and go in order."""

    stored: int
    staged: int
    loaded: int


@dataclass(frozen=True)
class Counts:
    """What became of the lines of some batches."""

    received: int = 0
    accepted: int = 0
    duplicates: int = 0
    set_aside: int = 0


def progress(warehouse: Warehouse) -> Progress:
    return Progress(**warehouse.row(SQL["progress"]))


def counts(warehouse: Warehouse, batches: Iterable[int]) -> Counts:
    """As the stage recorded them."""
    return Counts(
        **warehouse.row(SQL["counts"], tables={"wanted": pa.table({"batch": pa.array(batches, pa.uint32())})})
    )


def undo_unfinished(warehouse: Warehouse, tables: Iterable[str], finished: int) -> None:
    """Delete the rows of batches after `finished`, which only a killed attempt can have left."""
    for table in tables:
        if warehouse.value(SQL["count_after"], table=table, batch=finished):
            warehouse.execute(SQL["delete_after"], table=table, batch=finished)
