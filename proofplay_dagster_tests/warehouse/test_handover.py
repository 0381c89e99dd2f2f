import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse import connect, handover
from proofplay_dagster.warehouse.client import WarehouseUnavailable
from proofplay_dagster_tests.warehouse.writes import a_slow_query


@pytest.mark.parametrize("ending", [ProofplayError, KeyboardInterrupt])
def test_a_new_writer_ends_the_query_that_its_predecessor_left_running(warehouse, ending):
    with ThreadPoolExecutor(1) as thread:
        with suppress(ending), warehouse.exclusive_writer("import") as predecessor:
            running = a_slow_query(thread, predecessor)
            raise ending
        with warehouse.exclusive_writer("imports"):
            assert not running.done()
        with warehouse.exclusive_writer("import"), pytest.raises(DatabaseError, match="QUERY_WAS_CANCELLED"):
            running.result()


def test_on_a_server_only_the_successor_of_a_writer_that_was_cut_short_waits(warehouse, monkeypatch):
    waits = []
    monkeypatch.setattr(handover, "refuses_late_requests", lambda _: False)
    monkeypatch.setattr(handover, "time", SimpleNamespace(sleep=waits.append, monotonic=time.monotonic))

    def successor_waits(ending):
        with suppress(ProofplayError, KeyboardInterrupt), warehouse.exclusive_writer("import"):
            if ending:
                raise ending
        waits.clear()
        with warehouse.exclusive_writer("import"):
            return handover.ON_ITS_WAY_SECONDS in waits

    endings = [None, KeyboardInterrupt, ProofplayError, WarehouseUnavailable]
    assert [successor_waits(ending) for ending in endings] == [False, True, False, True]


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
