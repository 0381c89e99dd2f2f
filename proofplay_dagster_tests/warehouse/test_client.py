import socket
from dataclasses import replace
from urllib.parse import quote, urlsplit
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from clickhouse_connect.driver.binding import format_bind_value
from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local.ports import free_port
from proofplay_dagster.warehouse import values
from proofplay_dagster.warehouse.connect import open_warehouse


def reopen(warehouse, **changes):
    with open_warehouse(Home.open(replace(warehouse.home.settings, **changes))):
        pass


@pytest.mark.parametrize(
    "text", ["", "it's", "a\\b\tc\nd", "'); DROP TABLE plays; --", "\\N", "é中" * 2000], ids=range(6)
)
def test_a_bound_value_stays_text(warehouse, text):
    assert warehouse.row("SELECT {text:String} AS a, {all:Array(String)} AS b", text=text, all=[text]) == {
        "a": text,
        "b": [text],
    }


def test_a_list_longer_than_a_server_takes_is_bound_in_pieces(warehouse):
    ids = [f"São Paulo's {number}" for number in range(15_000)]
    sql = "SELECT {ids:Array(String)} AS every, {last:String} IN {ids:Array(String)} AS is_among"
    assert warehouse.row(sql, ids=ids, last=ids[-1]) == {"every": ids, "is_among": 1}
    _, sent = values.within_limit(sql, {"ids": ids})
    assert max(len(format_bind_value(piece).encode()) for piece in sent.values()) < 131_072


def test_a_large_result_arrives_whole(warehouse):
    sql = "SELECT number FROM numbers(300000)"
    assert warehouse.query(sql).num_rows == sum(block.num_rows for block in warehouse.stream(sql)) == 300_000


def test_a_table_sent_with_one_query_is_unknown_to_the_next(warehouse):
    sent = pa.table({"id": ["007", "7"], "hours": [[1, 2], []]})
    assert warehouse.rows("SELECT * FROM sent", tables={"sent": sent}) == sent.to_pylist()
    with pytest.raises(DatabaseError, match="UNKNOWN_TABLE"):
        warehouse.rows("SELECT * FROM sent")


def test_an_insert_that_is_cut_short_stores_nothing(warehouse):
    warehouse.execute("CREATE TABLE numbers (n UInt64) ENGINE = MergeTree ORDER BY n")
    url = urlsplit(warehouse.home.settings.clickhouse_url)
    target = f"/?database={warehouse.database}&query={quote('INSERT INTO numbers (n) FORMAT CSV')}"
    head = (
        f"POST {target} HTTP/1.1\r\nHost: x\r\nAuthorization: {warehouse.client.headers['Authorization']}\r\n"
        "Content-Type: application/octet-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
    )
    for body in ("2\r\n1\n\r\n", "4\r\n2\n3\n\r\n0\r\n\r\n"):
        with socket.create_connection((url.hostname, url.port)) as connection:
            connection.sendall((head + body).encode())
            if body.endswith("0\r\n\r\n"):
                assert b" 200 " in connection.recv(100)
    assert warehouse.query("SELECT n FROM numbers ORDER BY n")["n"].to_pylist() == [2, 3]


def test_a_wrong_password_is_refused_without_being_shown(warehouse):
    url = urlsplit(warehouse.home.settings.clickhouse_url)
    with pytest.raises(ProofplayError, match="refused the user or password") as refusal:
        reopen(warehouse, clickhouse_url=url.geturl().replace(f":{url.password}@", ":guess@"))
    assert "guess" not in str(refusal.value)


def test_a_server_that_is_not_there_is_named(warehouse):
    port = free_port()
    with pytest.raises(ProofplayError, match=f"127.0.0.1:{port} did not answer"):
        reopen(warehouse, clickhouse_url=f"http://127.0.0.1:{port}/proofplay")


def test_a_migration_that_was_cut_short_runs_again(warehouse):
    warehouse.execute("TRUNCATE TABLE migrations")
    warehouse.execute("DROP TABLE plays")
    reopen(warehouse)
    assert warehouse.value("SELECT count() FROM plays") == 0


def test_a_warehouse_from_a_newer_release_is_refused(warehouse):
    warehouse.insert("migrations", pa.table({"name": ["9999_later"], "timezone": [warehouse.zone.key]}))
    with pytest.raises(ProofplayError, match="9999_later, from a newer release"):
        reopen(warehouse)


def test_another_home_cannot_count_the_same_warehouse_in_another_zone(warehouse, tmp_path):
    with pytest.raises(ProofplayError, match="counts its days in America/Sao_Paulo"):
        reopen(warehouse, home=tmp_path / "other", timezone=ZoneInfo("Europe/Lisbon"))


def test_every_table_fsyncs_its_inserts_and_merges(warehouse):
    tables = warehouse.rows(
        "SELECT name, engine_full FROM system.tables "
        "WHERE database = currentDatabase() AND engine LIKE '%Tree'"
    )
    assert tables
    for table in tables:
        assert "fsync_after_insert = 1" in table["engine_full"], table["name"]
        assert "min_rows_to_fsync_after_merge = 1" in table["engine_full"], table["name"]
