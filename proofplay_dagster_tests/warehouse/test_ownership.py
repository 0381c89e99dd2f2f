import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.home import Home
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster.warehouse.errors import AnotherHome
from proofplay_dagster_tests.conftest import with_fresh_path
from proofplay_dagster_tests.network import Network, an_upload, plays
from proofplay_dagster_tests.warehouse.writes import A_ZONE, a_slow_query


def elsewhere(warehouse, path):
    return Home.open(replace(warehouse.home.settings, home=path))


def test_a_second_home_reads_but_imports_nothing_until_it_takes_over(network, tmp_path, use_settings):
    network.receive(an_upload(plays(40)))
    network.publish(an_upload(plays(2, "2026-10-05 11:00", first_seq=41)))
    home = use_settings(replace(network.home.settings, home=tmp_path / "second"))
    with open_warehouse(home) as warehouse:
        second = Network(warehouse)
        with pytest.raises(AnotherHome, match=f"{network.home.path}.*proofplay take-over"):
            second.catch_up()
        assert second.plays_by_day() == {"2026-10-05": 40}

        second.run("take-over", "--yes")
        with pytest.raises(AnotherHome, match=str(home.path)):
            network.catch_up()
        second.catch_up()
        assert second.plays_by_day() == {"2026-10-05": 42}


def test_a_copy_of_the_home_is_another_home_and_a_renamed_one_is_not(warehouse, tmp_path):
    shutil.copytree(warehouse.home.path, tmp_path / "copy")
    copy = replace(warehouse, home=elsewhere(warehouse, tmp_path / "copy"))
    with pytest.raises(AnotherHome), copy.exclusive_writer("import"):
        pass
    warehouse.home.path.rename(tmp_path / "renamed")
    with replace(warehouse, home=elsewhere(warehouse, tmp_path / "renamed")).exclusive_writer(
        "import"
    ) as writer:
        writer.insert("source_zones", A_ZONE)
    assert warehouse.value("SELECT count() FROM source_zones") == 1


def test_taking_over_stops_a_writer_in_the_middle_of_its_turn(warehouse, tmp_path):
    with warehouse.exclusive_writer("import") as old, ThreadPoolExecutor(1) as thread:
        running = a_slow_query(thread, old)
        with open_warehouse(elsewhere(warehouse, tmp_path / "new"), take_over=True):
            with pytest.raises(DatabaseError, match="QUERY_WAS_CANCELLED"):
                running.result()
            with pytest.raises(AnotherHome):
                old.insert("source_zones", A_ZONE)
    assert warehouse.value("SELECT count() FROM source_zones") == 0


def test_of_homes_that_find_a_new_warehouse_at_once_one_gets_it(warehouse, tmp_path):
    url = with_fresh_path(warehouse.home.settings.clickhouse_url)

    def writes(number):
        home = Home.open(replace(warehouse.home.settings, home=tmp_path / str(number), clickhouse_url=url))
        try:
            with open_warehouse(home) as own, own.exclusive_writer("import"):
                return True
        except AnotherHome:
            return False

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(writes, range(4))) == 1


@pytest.mark.service
def test_a_copy_of_a_home_writes_the_warehouse_inside_it(tmp_path):
    with open_warehouse(Home.open(Settings(home=tmp_path / "home"))):
        pass
    shutil.copytree(tmp_path / "home", tmp_path / "copy", symlinks=True)
    with (
        open_warehouse(Home.open(Settings(home=tmp_path / "copy"))) as copy,
        copy.exclusive_writer("import") as writer,
    ):
        writer.insert("source_zones", A_ZONE)
        assert copy.value("SELECT count() FROM source_zones") == 1
