"""What hangs is replaced, and what a dead writer left on its way never lands."""

import logging
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace
from unittest.mock import Mock

import dagster as dg
import psutil
import pyarrow as pa
import pytest
from dagster._daemon.monitoring.run_monitoring import execute_run_monitoring_iteration

from proofplay_dagster.home import Home
from proofplay_dagster.local import dagster_home, hangs, ports
from proofplay_dagster.local.lease import Lease, Service
from proofplay_dagster.local.service_files import Launch, ServiceFiles
from proofplay_dagster.runs import dead_runs
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse import locks
from proofplay_dagster.warehouse.client import WarehouseUnavailable
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.faults import importers
from proofplay_dagster_tests.faults.importers import Importer
from proofplay_dagster_tests.faults.relay import Relay
from proofplay_dagster_tests.local.test_dead_runs import HANGING_RUN
from proofplay_dagster_tests.local.waiting import eventually, part, running_again
from proofplay_dagster_tests.network import an_upload, plays

pytestmark = pytest.mark.service

ONE_ROW = pa.table({"n": [1]})
ANSWERS_ONCE = """
import socket, sys, time
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
client = server.accept()[0]
client.recv(1000)
client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n")
time.sleep(600)
"""


@pytest.fixture
def home(tmp_path):
    return Home.open(Settings(home=tmp_path / "home"))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(hangs, "HANG_SECONDS", 0.2)
    monkeypatch.setattr(locks, "LOOK_SECONDS", 0.05)
    monkeypatch.setattr(dead_runs, "GRACE_SECONDS", 0.2)


@pytest.fixture
def numbers(warehouse):
    warehouse.execute("CREATE TABLE numbers (n Int64) ENGINE = MergeTree ORDER BY n")
    return lambda: warehouse.value("SELECT count() FROM numbers")


def test_an_importer_that_hangs_with_the_lock_is_replaced(network, impatient, caplog):
    network.publish(an_upload(plays(40)))
    hung = Importer(network.home.settings, importers.HANGS, "plays")
    assert hung.has_met_accident()
    network.catch_up()
    hung.end()
    assert f"Ended process {hung.process.pid}, which was suspended" in caplog.text
    assert network.plays_by_day() == {"2026-10-05": 40} and network.books()["received"] == 40


def test_a_writer_that_is_only_slow_is_waited_for_aloud(home, impatient, caplog):
    hold = ["flock", "--no-fork", home.folder("locks") / "import", "sh", "-c", "echo; exec sleep 1"]
    with subprocess.Popen(hold, stdout=subprocess.PIPE) as slow:
        slow.stdout.readline()
        with locks.hold(home, "import"):
            assert slow.wait() == 0
    assert caplog.messages == ["Waiting for another writer of import to finish."]


@pytest.mark.parametrize("how", ["suspended", "mute"])
def test_a_service_that_hangs_is_restarted(home, how):
    port = ports.free_port()
    url = ports.http_url(ports.LOOPBACK, port) + "/"
    launch = Launch(
        [sys.executable, "-c", ANSWERS_ONCE, str(port)],
        ready_url=url,
        alive_url=url if how == "mute" else "",
        hang_seconds=0.3,
    )
    with Lease(home, Service("small", lambda _: launch)) as lease:
        lease.wait_until_ready()
        before = part(home, "small")
        if how == "suspended":
            psutil.Process(before.pid).suspend()
        running_again(home, before)


def test_a_service_that_came_back_while_the_disk_was_full_is_known_to_run(home):
    launch = Launch(["sh", "-c", "echo ready; exec sleep 600"], ready_line="ready")
    files = ServiceFiles(home.path, "small")
    with Lease(home, Service("small", lambda _: launch)) as lease:
        lease.wait_until_ready()
        before = part(home, "small")
        files.path("draft").mkdir()  # No state can be written.
        psutil.Process(before.pid).kill()
        eventually(lambda: files.log.read_text().count("supervisor: ready") == 2)
        files.path("draft").rmdir()
        running_again(home, before)


@pytest.mark.parametrize("how", ["suspended", "past its time"])
def test_a_run_that_hangs_is_killed_and_failed(home, impatient, how):
    folder = str(dagster_home.prepare(home))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        dg.DagsterInstance.from_config(folder) as instance,
        subprocess.Popen(
            [sys.executable, "-c", HANGING_RUN], env={"DAGSTER_HOME": folder}, **pipes
        ) as worker,
    ):

        def has_failed():
            assert not any(execute_run_monitoring_iteration(Mock(instance=instance), logging.getLogger()))
            return instance.get_runs()[0].is_failure

        worker.stdout.readline()
        try:
            if how == "suspended":
                worker.send_signal(signal.SIGSTOP)
            else:
                instance.add_run_tags(instance.get_runs()[0].run_id, {"dagster/max_runtime": "0.01"})
            eventually(has_failed)
            assert worker.wait(30) == -signal.SIGKILL
        finally:
            worker.kill()


@pytest.mark.parametrize(
    "write",
    [
        lambda warehouse: warehouse.insert("numbers", ONE_ROW),
        lambda warehouse: warehouse.execute("INSERT INTO numbers SELECT {n:Int64}", n=1),
        lambda warehouse: warehouse.execute("INSERT INTO numbers SELECT n FROM new", tables={"new": ONE_ROW}),
    ],
    ids=["rows", "select", "select from a table sent along"],
)
def test_an_insert_whose_answer_is_lost_is_not_sent_again(warehouse, numbers, write):
    with (
        closing(Relay(warehouse.home.settings.clickhouse_url)) as relay,
        open_warehouse(Home(replace(warehouse.home.settings, clickhouse_url=relay.url))) as relayed,
    ):
        relay.losing.set()
        with pytest.raises(WarehouseUnavailable):
            write(relayed)
    assert numbers() == 1


@contextmanager
def merges_stopped(warehouse):
    warehouse.execute("SYSTEM STOP MERGES plays")
    yield
    warehouse.execute("SYSTEM START MERGES plays")


@pytest.mark.parametrize("killed", ["importer", "mutation"])
def test_an_undo_that_is_itself_killed_is_done_again(network, killed):
    warehouse, settings = network.warehouse, network.home.settings
    network.publish(an_upload(plays(40)))
    Importer(settings, importers.KILLED_AFTER, "plays").end()
    pending = "database = currentDatabase() AND NOT is_done"
    with merges_stopped(warehouse):  # Which holds up the undo too.
        undoing = Importer(settings)
        eventually(lambda: warehouse.value(f"SELECT count() FROM system.mutations WHERE {pending}"))
        if killed == "importer":
            undoing.process.kill()
        else:
            warehouse.execute("KILL MUTATION WHERE database = {name:String}", name=warehouse.database)
        undoing.end()
    network.catch_up()
    assert network.plays_by_day() == {"2026-10-05": 40} and network.books()["accepted"] == 40
