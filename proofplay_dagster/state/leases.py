"""Locks in PostgreSQL. Each is an advisory lock on a connection of its own, and ends with that connection.

The holder sends a query every few seconds, and the server closes a connection that has been silent for
`LEASE_SECONDS`. So a killed holder loses its lock at once, and a suspended or cut-off one in that time.
Waiters are served in order.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from proofplay_dagster.home import LockHeld
from proofplay_dagster.sql import statements
from proofplay_dagster.state import server
from proofplay_dagster.state.interface import LockLost

SQL = statements(__file__)

LEASE_SECONDS = 30.0

_TIMED_OUT = "55P03"


class Lease:
    def __init__(self, name: str, connection: sa.Connection) -> None:
        self._name, self._connection = name, connection
        self._in_use = threading.Lock()
        self._has_ended = threading.Event()

    def check(self) -> None:
        if not self._still_holds(SQL["speak"]):
            raise LockLost(
                f"The lock {self._name!r} was lost, because PostgreSQL restarted or did not hear from this "
                f"process for {LEASE_SECONDS:.0f} seconds. The work was stopped, and can be run again."
            )

    def renew(self) -> None:
        while not self._has_ended.wait(LEASE_SECONDS / 6):
            self._still_holds(SQL["speak"])

    def release(self) -> None:
        """Closing would free it too, but only a moment after this has returned."""
        self._still_holds(SQL["release"], is_last=True)

    def _still_holds(self, sql: str, *, is_last: bool = False) -> bool:
        """After one failure nothing more is sent: a new connection would answer, and hold no lock."""
        with self._in_use:
            has_answered = False
            if not self._has_ended.is_set():
                with suppress(sa.exc.DBAPIError):
                    self._connection.execute(sa.text(sql))
                    has_answered = True
            if is_last or not has_answered:
                self._has_ended.set()
            return has_answered


@contextmanager
def hold(engine: sa.Engine, setting: str, name: str, timeout: float | None) -> Iterator[Lease]:
    """`engine` must commit each statement and keep no connection."""
    with server.reachable(setting):
        connection = engine.connect()
    with connection:
        with server.reachable(setting):
            _take(connection, name, timeout)
        lease = Lease(name, connection)
        threading.Thread(target=lease.renew, name="renew-lock", daemon=True).start()
        try:
            yield lease
        finally:
            lease.release()


def _take(connection: sa.Connection, name: str, timeout: float | None) -> None:
    wait_ms = 0 if timeout is None else max(1, int(timeout * 1000))  # To the server, 0 is for ever.
    connection.execute(sa.text(SQL["limits"]), {"lease_ms": int(LEASE_SECONDS * 1000), "wait_ms": wait_ms})
    try:
        connection.execute(sa.text(SQL["take"]), {"name": name})
    except sa.exc.OperationalError as error:
        if getattr(error.orig, "pgcode", None) != _TIMED_OUT:
            raise
        raise LockHeld(f"Another process holds the lock {name!r}. Try again when it has finished.") from None
