"""The embedded engine on a disk that takes only the start of each file."""

import subprocess
import sys
from functools import partial
from resource import RLIMIT_FSIZE, setrlimit

import psutil
import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.home import Home
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.client import WarehouseUnavailable
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.local.waiting import part, running_again

pytestmark = pytest.mark.service

PARTS, ROWS = 30, 1000


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with open_warehouse(Home.open(Settings(home=tmp_path_factory.mktemp("full") / "home"))) as warehouse:
        yield warehouse


@pytest.fixture
def kept(engine):
    """A check that a table still has its rows. They are in parts that wait to be merged."""
    engine.execute("CREATE OR REPLACE TABLE kept (n UInt64) ENGINE = MergeTree ORDER BY n")
    engine.execute("SYSTEM STOP MERGES kept")
    for number in range(PARTS):
        engine.execute(f"INSERT INTO kept SELECT cityHash64(number) FROM numbers({number * ROWS}, {ROWS})")
    sql = "SELECT count() AS rows, sum(n) AS total FROM kept"
    before = engine.row(sql)
    assert before["rows"] == PARTS * ROWS
    return lambda: engine.row(sql) == before


def leave_room(warehouse, size):
    """Until the engine next starts."""
    before = part(warehouse.home, "warehouse")
    psutil.Process(before.pid).rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))
    return before


def refused():
    return pytest.raises((DatabaseError, WarehouseUnavailable), match=r"disk refused|stopped answering")


def test_a_result_that_the_disk_had_no_room_for_is_an_error_and_never_fewer_rows(engine):
    sql = "SELECT number FROM numbers(30) SETTINGS max_block_size = 10"
    before = leave_room(engine, len(engine.client.raw_query(sql, fmt="ArrowStream")) - 8)  # Its end mark.
    with refused():
        engine.query(sql)
    running_again(engine.home, before)
    assert engine.query(sql).num_rows == 30


def test_a_merge_that_was_cut_short_costs_no_row(engine, kept):
    before = leave_room(engine, 2000)
    engine.execute("SYSTEM START MERGES kept")
    running_again(engine.home, before)
    assert engine.value("SELECT count() FROM system.detached_parts WHERE table = 'kept'")
    assert kept()


@pytest.mark.parametrize(
    ("room", "statement"),
    [
        (2000, "INSERT INTO kept SELECT cityHash64(number) FROM numbers(100000, 1000)"),
        (0, "ALTER TABLE kept DELETE WHERE n = 0"),
    ],
)
def test_a_write_that_was_cut_short_is_not_confirmed_and_the_table_opens_whole(engine, kept, room, statement):
    before = leave_room(engine, room)
    with refused():
        engine.execute(statement)
    running_again(engine.home, before)
    assert kept()


def test_the_engine_does_not_start_on_a_full_disk(tmp_path):
    command = [sys.executable, "-m", "proofplay_dagster.local.engine", "--port", "0", "--folder", tmp_path]
    no_room = partial(setrlimit, RLIMIT_FSIZE, (0, 0))
    done = subprocess.run(command, preexec_fn=no_room, capture_output=True, text=True, check=False)
    assert done.returncode and "Make room" in done.stderr
    assert not list((tmp_path / "data").iterdir())
