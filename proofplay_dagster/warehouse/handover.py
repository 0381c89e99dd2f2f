"""What a new writer does first, so that nothing of its predecessor's can land among its own writes.

It raises the epoch, so that the engine refuses what is still on its way (`fence.py`), and ends what is
running. Neither is needed if the predecessor was on this machine and had every write confirmed, so its
epoch is used again.
"""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

import psutil

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse import cluster, locks
from proofplay_dagster.warehouse.errors import AnotherHome
from proofplay_dagster.warehouse.fence import Epoch

if TYPE_CHECKING:
    from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

SETTLE_SECONDS = 120.0


@contextmanager
def epoch(warehouse: "Warehouse", writer: str) -> Iterator[Epoch]:
    """Hold a writer's lock, and the epoch that goes with it. `warehouse` must carry no epoch itself."""
    name = f"{warehouse.database}.{writer}"
    note = warehouse.home.folder("locks") / f"{name}.settled"
    with locks.hold(warehouse.home, name) as held:
        settled = _take(note)
        number = latest_epoch(warehouse, writer)
        if settled != _note(note, number):
            number += 1
            _execute(warehouse, SQL["raise"], writer=writer, epoch=number)
            if number > 1:
                _end_running(warehouse, writer, number)
        if warehouse.cluster:
            _catch_up(warehouse)
        held.check()  # A lock that expired before this line may have given its next holder the same number.
        current = Epoch(writer, number)
        try:
            yield current
        finally:
            if current.end():
                with suppress(OSError):  # Without the note, the next writer raises the epoch.
                    note.write_text(_note(note, number))
        if not current.writes:
            held.check()  # The engine has checked a write, but nothing has checked what was only read.


def latest_epoch(warehouse: "Warehouse", writer: str) -> int:
    """Raises `AnotherHome` unless this home may write the warehouse."""
    home_id = locks.home_id(warehouse.home)
    latest = warehouse.row(_with_owner(warehouse, SQL["latest"]), writer=writer, home=home_id)
    if latest["id"] != home_id:
        raise AnotherHome(
            f"The warehouse {warehouse.database} is written from another home, {latest['place']}, "
            f"so {warehouse.home.path} can only read it. If this home replaces that one, "
            "run `proofplay take-over` here."
        )
    return int(latest["epoch"])


def fence_all_writers(warehouse: "Warehouse") -> None:
    """On return, no write of any present writer can land."""
    number = warehouse.value(SQL["above_all"])
    warehouse.execute(SQL["raise_all"], epoch=number)
    _end_running(warehouse, "", number)


def _with_owner(warehouse: "Warehouse", statement: str) -> str:
    owner = "owning_home" if warehouse.home.settings.clickhouse_url else SQL["this_home"]
    return Template(statement).substitute(owner=owner)


def _execute(warehouse: "Warehouse", statement: str, **values: Any) -> None:
    warehouse.execute(_with_owner(warehouse, statement), home=locks.home_id(warehouse.home), **values)


def _note(path: Path, number: int) -> str:
    """Void in a copy of the home, and after a power cut, which may bring a deleted file back."""
    return ascii([number, socket.gethostname(), str(path), psutil.boot_time()])


def _take(note: Path) -> str:
    try:
        text = note.read_text(errors="replace")
        note.unlink()
    except FileNotFoundError:
        return ""
    return text


def _end_running(warehouse: "Warehouse", writer: str, number: int) -> None:
    ending = cluster.on(warehouse.cluster, SQL["end_running"])  # They may run on another replica.
    warehouse.execute(ending, database=warehouse.database, writer=writer, epoch=number)


def _catch_up(warehouse: "Warehouse") -> None:
    """Wait until this replica shows every earlier write, or the new writer would repeat a hidden one."""
    deadline = time.monotonic() + SETTLE_SECONDS
    while warehouse.value(SQL["unsettled"]):
        if time.monotonic() > deadline:
            raise ProofplayError(
                f"An earlier write to {warehouse.database} still waits for other replicas, so no new one "
                f"was begun. Check that most replicas of the cluster {warehouse.cluster} are running."
            )
        time.sleep(0.1)
    for table in warehouse.rows(SQL["replicated_tables"]):
        warehouse.execute(SQL["fetch_missing"], **table)
