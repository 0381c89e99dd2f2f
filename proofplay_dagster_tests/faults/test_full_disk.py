import psutil
import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.home import Home
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.local.waiting import part


def test_a_result_that_the_disk_had_no_room_for_is_an_error_and_never_fewer_rows(tmp_path):
    sql = "SELECT number FROM numbers(30) SETTINGS max_block_size = 10"
    with open_warehouse(Home.open(Settings(home=tmp_path / "home"))) as warehouse:
        engine = psutil.Process(part(warehouse.home, "warehouse").pid)
        size = len(warehouse.client.raw_query(sql, fmt="ArrowStream"))
        for room in range(0, size, 8):  # Arrow's blocks end on multiples of 8.
            engine.rlimit(psutil.RLIMIT_FSIZE, (room, psutil.RLIM_INFINITY))
            with pytest.raises(DatabaseError, match="disk"):
                warehouse.query(sql)
        engine.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))
        assert warehouse.query(sql).num_rows == 30
