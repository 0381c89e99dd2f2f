"""The one home that may write a warehouse on a server.

Writers exclude each other with locks, which only the homes that share them can see. So the warehouse names
its home, and a writer reads that name with its epoch. A warehouse inside its home needs no such name.
"""

import socket
from string import Template

from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse import handover, locks
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

_NOBODY = "0"


def claim(warehouse: Warehouse) -> None:
    """Become the warehouse's home, unless it has one. Of several that try at once, one succeeds."""
    _record(warehouse, SQL["claim"], locks.home_id(warehouse.home))


def take_over(warehouse: Warehouse) -> None:
    """Become the warehouse's home. On return, the one before has stopped writing, even if it still runs."""
    if not warehouse.home.settings.clickhouse_url:
        return
    home_id = locks.home_id(warehouse.home)
    with locks.hold(warehouse.home, f"{warehouse.database}.take-over"):
        if warehouse.value(SQL["owner"]) != home_id:
            # Nobody in between, or this home's writers could start beside the last write of the other's.
            _record(warehouse, SQL["replace"], _NOBODY)
            handover.fence_all_writers(warehouse)
            _record(warehouse, SQL["replace"], home_id)


def _record(warehouse: Warehouse, statement: str, home_id: str) -> None:
    place = f"{socket.gethostname()}:{warehouse.home.path}".encode(errors="replace")
    warehouse.execute(Template(statement).substitute(id=home_id.encode().hex(), place=place.hex()))
