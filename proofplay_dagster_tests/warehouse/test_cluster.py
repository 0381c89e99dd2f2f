"""The code for a cluster, on the embedded engine, which parses a cluster's statements but cannot run them.

These show what Proofplay sends and when. What a cluster makes of it shows only with
PROOFPLAY_TEST_CLICKHOUSE_CLUSTER, in the rest of the suite.
"""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from clickhouse_connect.driver.exceptions import DatabaseError
from clickhouse_connect.driver.httpclient import HttpClient

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import services
from proofplay_dagster.operations.doctor import clickhouse
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse import client, handover, schema
from proofplay_dagster.warehouse.client import WarehouseUnavailable
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.conftest import with_fresh_path
from proofplay_dagster_tests.network import Network, an_upload, plays
from proofplay_dagster_tests.warehouse.writes import A_ZONE

CLUSTER = "São Paulo's `main`"
RAW_QUERY, RAW_INSERT = HttpClient.raw_query, HttpClient.raw_insert


class StandIn:
    """Has the engine parse each statement for a cluster, and then run its likeness for one server."""

    def __init__(self):
        self.parsed = []
        self.unsettled = 0
        self.refusals = []  # Of the next reads.
        self._inserting = threading.Lock()

    def query(self, driver, sql, values=None, *arguments, **keywords):
        if self.refusals:
            raise DatabaseError("Refused.", name=self.refusals.pop())
        if re.search("ON CLUSTER|Replicated|SYNC REPLICA|system.zookeeper", sql):
            parsing = "SELECT formatQuerySingleLine({sql:String})"
            self.parsed.append(RAW_QUERY(driver, parsing, {"sql": sql}, fmt="TSVRaw").decode())
        if sql == handover.SQL["unsettled"]:
            sql = f"SELECT {self.unsettled}"
        elif sql == handover.SQL["replicated_tables"]:
            sql = "SELECT 'plays' AS table"
        elif sql == handover.SQL["fetch_missing"]:
            return b""
        elif sql == schema.SQL["database_state"]:
            sql = sql.replace("any(engine)", "if(count() > 0, 'Replicated', '')")
        sql = re.sub(r"ON CLUSTER `.*`|ENGINE = Replicated\(.*|Replicated(?=\w*MergeTree)", "", sql)
        with self._one_insert() if "INSERT INTO" in sql else nullcontext():
            return RAW_QUERY(driver, sql, values, *arguments, **keywords)

    def insert(self, *arguments):
        with self._one_insert():
            return RAW_INSERT(*arguments)

    def _one_insert(self):
        if self._inserting.locked():
            raise DatabaseError("Refused.", name="UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE")
        return self._inserting


@pytest.fixture(scope="module")
def engine_url(services_home):
    with services.warehouse_url(Home(replace(services_home.settings, clickhouse_url=None))) as url:
        yield url


@pytest.fixture
def stand_in(monkeypatch):
    own = StandIn()
    monkeypatch.setattr(HttpClient, "raw_query", lambda *given, **named: own.query(*given, **named))
    monkeypatch.setattr(HttpClient, "raw_insert", lambda *given: own.insert(*given))
    return own


@pytest.fixture
def replica(stand_in, engine_url, tmp_path):
    settings = Settings(home=tmp_path, clickhouse_url=with_fresh_path(engine_url), clickhouse_cluster=CLUSTER)
    with open_warehouse(Home.open(settings)) as warehouse:
        yield warehouse
        warehouse.execute("DROP DATABASE {name:Identifier} SYNC", name=warehouse.database)


def test_the_same_migrations_make_every_table_replicated_and_durable(replica, stand_in):
    tables = replica.query(
        "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine NOT LIKE '%View'"
    )
    creating = [sql for sql in stand_in.parsed if re.match("CREATE (OR REPLACE )?TABLE", sql)]
    created = {re.search(r"TABLE (?:IF NOT EXISTS )?(\w+)", sql)[1] for sql in creating}
    assert created - {"summaries_copy", "repartitioned"} == set(tables["name"].to_pylist())
    for sql in creating:
        assert re.search(
            r"Replicated\w*MergeTree.*fsync_after_insert = 1.*fsync_after_fetch = 1, remove_empty_parts = 0",
            sql,
        )
    assert re.match(r"CREATE DATABASE .* ON CLUSTER `São Paulo.* ENGINE = Replicated\(", stand_in.parsed[0])


def test_writes_want_a_majority_and_reads_are_consistent(replica):
    changed = replica.rows("SELECT name, value FROM system.settings WHERE changed")
    assert {row["name"]: row["value"] for row in changed}.items() >= {
        ("insert_quorum", "auto"),
        ("insert_quorum_parallel", "0"),
        ("select_sequential_consistency", "1"),
        ("deduplicate_insert", "disable"),
    }
    [unsafe] = [finding for finding in clickhouse.check(replica) if finding.state == "unsafe"]
    assert "knows no cluster São Paulo" in unsafe.detail


def test_inserts_go_one_at_a_time(replica, broker_url):
    network = Network(replace(replica, home=Home(replace(replica.home.settings, broker_url=broker_url))))
    network.receive(an_upload(plays(40)), an_upload(plays(40)))
    assert network.plays_by_day() == {"2026-10-05": 40} and network.books()["duplicates"] == 40
    with replica.exclusive_writer("zones") as writer, ThreadPoolExecutor(4) as threads:
        selecting = [threads.submit(writer.execute, "-- Why.\nINSERT INTO source_zones SELECT 'a', 'b'")]
        for inserting in [
            *selecting,
            *(threads.submit(writer.insert, "source_zones", A_ZONE) for _ in "abc"),
        ]:
            inserting.result()
    assert replica.value("SELECT count() FROM source_zones") == 4


def test_no_writer_begins_while_an_earlier_write_lacks_its_quorum(replica, stand_in, monkeypatch):
    monkeypatch.setattr(handover, "SETTLE_SECONDS", 0.2)
    stand_in.unsettled = 1
    with (
        pytest.raises(ProofplayError, match="still waits for other replicas"),
        replica.exclusive_writer("import"),
    ):
        pass


def test_taking_over_ends_the_writers_on_every_replica(replica, stand_in, tmp_path):
    with open_warehouse(Home.open(replace(replica.home.settings, home=tmp_path / "new")), take_over=True):
        assert any(sql.startswith("KILL QUERY ON CLUSTER") for sql in stand_in.parsed)


def test_a_read_outlasts_a_dropped_partition_and_names_a_longer_outage(replica, stand_in, monkeypatch):
    stand_in.refusals = ["REPLICA_IS_NOT_IN_QUORUM"] * 2
    assert replica.value("SELECT count() FROM plays") == 0
    monkeypatch.setattr(client, "BEHIND_SECONDS", 0)
    for outage in ("REPLICA_IS_NOT_IN_QUORUM", "KEEPER_EXCEPTION"):
        stand_in.refusals = [outage]
        with pytest.raises(WarehouseUnavailable, match=outage):
            replica.value("SELECT count() FROM plays")


def test_a_replicated_database_is_not_written_without_a_quorum(replica):
    alone = Home(replace(replica.home.settings, clickhouse_cluster=None))
    with pytest.raises(ProofplayError, match="Set PROOFPLAY_CLICKHOUSE_CLUSTER"), open_warehouse(alone):
        pass


def test_a_cluster_is_refused_where_nothing_would_be_replicated(engine_url, tmp_path):
    alone = Settings(home=tmp_path, clickhouse_url=with_fresh_path(engine_url))
    with open_warehouse(Home.open(alone)):
        pass
    for url, refusal in [
        (alone.clickhouse_url, f"{urlsplit(alone.clickhouse_url).path[1:]} is not replicated"),
        (None, "needs PROOFPLAY_CLICKHOUSE_URL"),
    ]:
        home = Home(replace(alone, clickhouse_url=url, clickhouse_cluster=CLUSTER))
        with pytest.raises(ProofplayError, match=refusal), open_warehouse(home):
            pass
