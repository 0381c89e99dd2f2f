"""Nothing that a replaced writer sent lands among its successor's writes."""

import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from unittest.mock import Mock

import pyarrow as pa
import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.warehouse import connect, handover, locks, schema
from proofplay_dagster.warehouse.errors import Superseded
from proofplay_dagster_tests.faults.relay import Relay
from proofplay_dagster_tests.warehouse.writes import A_ZONE, a_slow_query

HOLD_SECONDS = float(os.environ.get("PROOFPLAY_TEST_HOLD_SECONDS", "0"))
MANY = pa.table({"n": pa.arange(0, 500_000)})  # 4 MB. A server starts on a request once it has the first.
LATE_STATEMENTS = [
    "-- Why.\nINSERT INTO late (n) SELECT 7 SETTINGS max_threads = 1",
    "ALTER TABLE late DELETE WHERE n > 0 SETTINGS mutations_sync = 2",
    "ALTER TABLE late UPDATE note = 'changed' WHERE n > 0 SETTINGS mutations_sync = 2",
    "ALTER TABLE late DROP PARTITION ID 'all'",
    "TRUNCATE TABLE late",
]


@pytest.fixture
def expiring_locks(monkeypatch):
    """Locks that have passed to whoever asks next, as those in PostgreSQL do when their holder is cut off."""
    monkeypatch.setattr(locks, "hold", lambda *_: nullcontext(Mock()))


def test_writes_that_a_relay_holds_while_the_successor_works_are_refused(warehouse, expiring_locks):
    table = "CREATE TABLE late (n Int64, note String) ENGINE = MergeTree ORDER BY n"
    warehouse.execute(schema.filled(table, warehouse.cluster))
    statements = [*LATE_STATEMENTS, *([] if warehouse.cluster else ["DROP TABLE late"])]
    with (
        closing(Relay(warehouse.home.settings.clickhouse_url)) as relay,
        connect.open_warehouse(Home(replace(warehouse.home.settings, clickhouse_url=relay.url))) as relayed,
        ThreadPoolExecutor(10) as threads,
        relayed.exclusive_writer("import") as outer,
        outer.exclusive_writer("catalog") as dead,  # Losing either lock is enough.
    ):
        held = []

        def send_late(write, *arguments, passing_bytes=None):
            hold = relay.hold(b"input()" if passing_bytes else b"POST ", passing_bytes)
            held.append((hold, threads.submit(write, *arguments)))
            assert hold.caught.wait(60)

        try:
            send_late(dead.insert, "late", MANY[:1])
            for statement in statements:
                send_late(dead.execute, statement)
            send_late(dead.insert, "late", MANY, passing_bytes=2_000_000)
            with warehouse.exclusive_writer("import") as successor:
                successor.insert("late", pa.table({"n": [1, 2], "note": ["kept"] * 2}))
                time.sleep(HOLD_SECONDS)
        finally:
            for hold, _ in held:
                hold.released.set()
        *whole, halfway = [write.exception() for _, write in held]
    assert [type(error) for error in whole] == [Superseded] * (1 + len(statements))
    assert isinstance(halfway, ProofplayError | DatabaseError)  # A server has begun it, and so ends it.
    assert warehouse.rows("SELECT * FROM late") == [{"n": 1, "note": "kept"}, {"n": 2, "note": "kept"}]


def test_a_new_writer_ends_the_query_that_its_predecessor_left_running(warehouse):
    with ThreadPoolExecutor(1) as thread:
        with warehouse.exclusive_writer("import") as predecessor:
            running = a_slow_query(thread, predecessor)
        for _ in range(2):  # Another writer, even with a higher epoch, leaves it alone.
            with suppress(DatabaseError), warehouse.exclusive_writer("imports") as other:
                other.execute("TRUNCATE TABLE missing")
        assert not running.done()
        with warehouse.exclusive_writer("import"), pytest.raises(DatabaseError, match="QUERY_WAS_CANCELLED"):
            running.result()


def test_an_epoch_is_used_again_only_on_the_machine_that_saw_all_its_writes_confirmed(
    warehouse, tmp_path, monkeypatch
):
    monkeypatch.setattr(locks, "home_id", Mock(return_value=locks.home_id(warehouse.home)))
    other_machine = replace(warehouse, home=Home.open(replace(warehouse.home.settings, home=tmp_path / "b")))

    def epoch_after(machine, table="source_zones"):
        with suppress(DatabaseError), machine.exclusive_writer("import") as writer:
            writer.insert(table, A_ZONE)
        with pytest.raises(Superseded, match="given up its lock"):
            writer.insert(table, A_ZONE)
        return handover.latest_epoch(warehouse, "import")

    assert [epoch_after(warehouse), epoch_after(warehouse), epoch_after(warehouse, "missing")] == [1, 1, 1]
    assert [epoch_after(warehouse), epoch_after(other_machine), epoch_after(warehouse)] == [2, 3, 4]


def test_what_a_closed_connection_had_yet_to_send_never_arrives():
    with socket.create_server(("127.0.0.1", 0)) as server:
        pool = connect._connections(0).connection_from_host(*server.getsockname())
        connection = pool._new_conn()
        connection.connect()
        connection.sock.setblocking(False)
        sent = connection.sock.send(bytes(64 << 20))  # As much as the buffers take.
        connection.close()
        received = 0
        with server.accept()[0] as peer, suppress(ConnectionResetError):
            while data := peer.recv(1 << 20):
                received += len(data)
    assert received < sent
