"""Keeping a full disk from costing the embedded engine any rows.

Unlike a ClickHouse server, chdb does not raise when a write to a file fails: it only counts it. So it would
confirm an insert that is not on disk, and put a merge's empty files in the place of good parts.

Once the count is above zero, no write is confirmed and the process ends. The next start finds the short
files, sets their parts aside, and goes back to the parts that they were made from.
"""

import os
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NoReturn

import chdb

LOOK_SECONDS = 0.5
ROOM_TO_START_BYTES = 1 << 20
SERVER_SETTINGS = {
    "merge_tree.old_parts_lifetime": 60,  # Seconds. chdb's own 0 would leave nothing to go back to.
    "merge_tree.max_suspicious_broken_parts_bytes": 1 << 60,  # Or a table with a large one would not open.
}

# Zero gives no row. It can have no SETTINGS, because it also follows queries that are sent with `readonly`.
_COUNT = "SELECT value FROM system.events WHERE event = 'WriteBufferFromFileDescriptorWriteFailed'"
_END_OF_ARROW = b"\xff\xff\xff\xff\0\0\0\0"


class DiskRefused(OSError):
    def __init__(self) -> None:
        super().__init__("Code: 243. The warehouse's disk refused a write. Make room on it; nothing is lost.")


def prepare(folder: Path) -> None:
    """Check that there is room for the engine to start, and delete any mutation that was cut short."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(ROOM_TO_START_BYTES))
    except OSError:
        sys.exit(str(DiskRefused()))
    for mutation in folder.glob("store/*/*/mutation_*.txt"):
        if not mutation.stat().st_size:  # It was never confirmed, and would keep its table from opening.
            mutation.unlink()


def check(connection: "chdb.state.sqlitelike.Connection") -> None:
    """Raise if any write has failed. Call it before a write is confirmed."""
    if int(connection.query(_COUNT, "TabSeparated").bytes() or 0):
        raise DiskRefused


def check_result(result: Path) -> None:
    """Raise if a result's file was cut short, which Arrow would read as fewer rows."""
    with result.open("rb") as file:
        file.seek(max(0, result.stat().st_size - len(_END_OF_ARROW)))
        if file.read() != _END_OF_ARROW:
            raise DiskRefused


def watch(connection: "chdb.state.sqlitelike.Connection") -> None:
    """End the process when a merge's write fails. No other thread may use `connection` afterwards."""

    def exit_on_failure() -> NoReturn:
        while True:
            time.sleep(LOOK_SECONDS)
            try:
                check(connection)
            except chdb.ChdbError:  # As when the engine is short of memory.
                continue
            except DiskRefused as error:
                print(error, file=sys.stderr, flush=True)
                os._exit(1)

    threading.Thread(target=exit_on_failure, name="failed-writes", daemon=True).start()
