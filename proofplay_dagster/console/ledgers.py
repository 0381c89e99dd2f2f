"""Every change that someone made, by a command or in the console, read from the ledgers that it left."""

from proofplay_dagster.console.store import Store
from proofplay_dagster.rows import Row
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

MAX_ENTRIES = 5000

_BLANK = {"reason": "", "month": "", "amount": None, "lines": None, "offset_ms": None}


def entries(warehouse: Warehouse, store: Store) -> list[Row]:
    """The newest first, each with `at_ms`, `author`, `action`, `subject`, and what `_BLANK` has."""
    rows = [*(_BLANK | row for row in store.changes()), *warehouse.rows(SQL["entries"], most=MAX_ENTRIES)]
    rows.sort(key=lambda row: row["at_ms"], reverse=True)
    return rows[:MAX_ENTRIES]
