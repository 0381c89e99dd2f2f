"""The latest published version of the catalogue, and this process's memory of what it has read of it.

A published version never changes, and planning a query on its views takes up to a tenth of a second. So a
close, which judges each day and then recounts it, asks for that day's terms once.
"""

import hashlib
import pickle
import threading
from datetime import datetime
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import pyarrow as pa

from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Tables, Warehouse

SQL = statements(__file__)

_KEPT_BYTES, _KEPT_ANSWERS = 16 << 20, 256


class _Load(NamedTuple):
    version: int
    loaded_at: datetime  # Another warehouse, or a restored one, gives the same number to another version.


_latest: WeakKeyDictionary[object, _Load] = WeakKeyDictionary()  # As each connection last saw it.
_answers: dict[bytes, pa.Table] = {}  # The last used last.
_keeping = threading.Lock()


def current_version(warehouse: Warehouse) -> int:
    """The last load that finished, or 0."""
    latest = _latest[warehouse.client] = _Load(*warehouse.row(SQL["latest"]).values())
    return latest.version


def query(
    warehouse: Warehouse, sql: str, /, *, version: int, tables: Tables | None = None, **values: Any
) -> pa.Table:
    """Run a query that reads nothing but the catalogue as of `version`, and `tables`."""
    if warehouse.client not in _latest:
        current_version(warehouse)
    latest = _latest[warehouse.client]
    if version > latest.version:  # It may be a draft or a preview, whose number is used again.
        return warehouse.query(sql, version=version, tables=tables, **values)
    used = {name: value for name, value in values.items() if f"{{{name}:" in sql}
    key = hashlib.sha256(pickle.dumps((repr((latest, sql, version, used)), tables))).digest()
    if (answer := _answers.get(key)) is None:
        answer = warehouse.query(sql, version=version, tables=tables, **values)
    _keep(key, answer)
    return answer


def _keep(key: bytes, answer: pa.Table) -> None:
    with _keeping:
        _answers.pop(key, None)
        _answers[key] = answer
        size = sum(rows.get_total_buffer_size() for rows in _answers.values())
        while size > _KEPT_BYTES or len(_answers) > _KEPT_ANSWERS:
            size -= _answers.pop(next(iter(_answers))).get_total_buffer_size()
