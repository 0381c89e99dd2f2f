"""The record of each import of files, with all that is needed to take one back."""

import getpass
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

WRITER = "files"  # Of `imports`, `import_ties` and `import_copies`. It is held for a whole import.


@contextmanager
def recorded(
    warehouse: Warehouse, source: str, paths: Iterable[Path], options: Mapping[str, Any], author: str = ""
) -> Iterator[tuple[Warehouse, int]]:
    """Begin an import. Gives the writer and the id, which each of its uploads must carry as `IMPORT`."""
    with warehouse.exclusive_writer(WRITER) as writer:
        import_id = writer.value(SQL["last_id"]) + 1
        row = {
            "import_id": [import_id],
            "author": [author or getpass.getuser()],
            "source": [source],
            "files": pa.array([list(map(origin, paths))], pa.list_(pa.string())),
            "options": [json.dumps({name: value for name, value in options.items() if value}, default=str)],
        }
        writer.insert("imports", pa.table(row))
        yield writer, import_id
        # After a crash, and for the batches that are not staged yet, the next import does this.
        for batch in writer.query(SQL["batches_with_copies"])["batch"].to_pylist():
            writer.execute(SQL["keep_copies"], batch=batch)


def listing(warehouse: Warehouse) -> list[dict[str, Any]]:
    """The imports that stored any rows, the newest first."""
    return warehouse.rows(SQL["listing"])


def origin(path: Path) -> str:
    """A file's full name as text, whatever bytes it has."""
    return os.fsencode(path.absolute()).decode(errors="backslashreplace")


def unknown_codes(warehouse: Warehouse, import_id: int) -> dict[str, int]:
    """The commonest legacy codes for which an import's rows were set aside, with the rows of each."""
    return {row["code"]: row["rows"] for row in warehouse.rows(SQL["unknown_codes"], import_id=import_id)}
