"""`proofplay sql` and the BI port read the views, and nothing else."""

import asyncio
import socket
from contextlib import closing
from dataclasses import replace
from datetime import date
from decimal import Decimal

import clickhouse_connect
import httpx
import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.bi.server import create_app
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import web
from proofplay_dagster.local.lease import Lease
from proofplay_dagster.local.ports import free_port
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.network import plays

PASSWORD = "a-password-for-the-test"


def test_a_query_can_write_nothing_and_read_no_file_url_or_other_table(analyst, tmp_path):
    network = analyst(first_day=date(2026, 10, 1))
    network.soda()
    network.air(plays(3))
    secret, out, main = tmp_path / "secret.csv", tmp_path / "out.csv", network.warehouse.database
    secret.write_text("hunter2\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        for query, cause in {
            f"DROP TABLE {main}.plays": "not a SELECT",
            f"INSERT INTO FUNCTION file('{out}') SELECT 1": "not a SELECT",
            f"DESCRIBE file('{secret}')": "not a SELECT",
            f"SELECT 1; TRUNCATE TABLE {main}.plays": "Multi-statements",
            f"SELECT 1 INTO OUTFILE '{out}'": "cannot write a file",
            f"SELECT * FROM file('{secret}')": "cannot read from file",
            f"SELECT * FROM '{secret}'": "Unknown table",
            f"SELECT * FROM default.`{secret}`": "cannot read default.",
            f"SELECT (SELECT file('{secret}'))": "cannot use file",
            f"SELECT arrayMap(file, ['{secret}'])": "cannot use file",
            f"SELECT * APPLY file FROM (SELECT '{secret}')": "cannot use file",
            f"SELECT 1 IN file('{secret}')": "cannot use file",
            f"SELECT * FROM airings, url('http://{address}/', CSV, 'a String') AS u": "cannot read from url",
            f"SELECT 1 IN url('http://{address}/', CSV, 'a UInt8')": "",
            f"SELECT * FROM numbers((SELECT count() FROM remote('{address}', a.b)))": "from remote",
            f"SELECT * FROM {main}.raw_uploads": "cannot read",
            f"SELECT 1 IN {main}.closes": "cannot read",
            "SELECT * FROM system.settings": "cannot read system.settings",
            "SELECT * FROM {name:Identifier}": "",
            "SELECT getSetting('log_comment')": "cannot use getSetting",
            "SELECT * FROM (SELECT 1 SETTINGS readonly = 0)": "cannot have SETTINGS",
            "SELECT verdikt FROM airings": "verdikt",
            "SELECT * FROM plays": "'plays'. The views are: airings,",
            'SELECT 1 FROM invoices WHERE order_id = "SODA"': "single quotes",
            "SELECT 1 FROM invoices WHERE month = '2026-10'": "a month as its first day",
            "SELEC 1": "Syntax error",
        }.items():
            output = network.run("sql", query, exit_code=1).output
            assert cause in output and "hunter2" not in output, query
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert not out.exists()
    assert network.sql(
        """
        WITH hours AS (
            SELECT toStartOfHour(started_at) AS hour, screen_id FROM airings WHERE day = '2026-10-05'
        )
        SELECT hour, s.timezone, COUNT(*), 'file(x); INTO OUTFILE' -- A comment; with a semicolon.
        FROM hours AS h JOIN screens AS s ON h.screen_id = s.screen_id GROUP BY ALL;
        """
    ) == [("2026-10-05T09:00:00.000-03:00", "America/Sao_Paulo", 3, "file(x); INTO OUTFILE")]
    assert network.run("sql", "SELECT '=1' AS a, NULL AS b", "--format", "csv").stdout == "a,b\n'=1,\n"
    assert ("verdict",) in [row[:1] for row in network.sql("describe airings")]


def test_pandas_reads_the_views_through_the_port_and_can_do_no_more(analyst):
    port = free_port()
    network = analyst(first_day=date(2026, 10, 1), bi_port=port, bi_password=PASSWORD)
    network.soda()
    network.air(plays(3) + plays(2, "2026-10-06 09:00", 4, order="it's"))

    def connect(password):
        return clickhouse_connect.get_client(host="127.0.0.1", port=port, username="bi", password=password)

    with pytest.raises(ProofplayError, match="PROOFPLAY_BI_PASSWORD"):
        web.BI.launch(Home(replace(network.home.settings, bi_password="short")))
    with Lease(network.home, web.BI) as lease:
        address = lease.wait_until_ready()
        with pytest.raises(DatabaseError, match="Authentication failed"):
            connect("wrong")
        assert httpx.get(address, params={"query": "SELECT 1"}, trust_env=False).status_code == 403
        with closing(connect(PASSWORD)) as client:
            frame = client.query_df(
                "SELECT verdict, count() AS n FROM airings WHERE day IN {days:Array(Date)} "
                "OR day = {day:Date} AND order_id = {order:String} GROUP BY verdict ORDER BY verdict",
                {"days": [date(2026, 10, 5)], "day": date(2026, 10, 6), "order": "it's"},
            )
            assert frame.to_numpy().tolist() == [["billable", 3], ["unknown_order", 2]]
            network.air(plays(1, "2026-10-05 10:00", 9))
            money = client.query_arrow("SELECT advertiser, amount FROM delivery WHERE day = '2026-10-05'")
            assert money.to_pylist() == [{"advertiser": "Aurora", "amount": Decimal("1.40")}]
            for refused in (
                lambda: client.command("DROP VIEW airings"),
                lambda: client.command("INSERT INTO airings (item) SELECT 1"),
                lambda: client.raw_query("SELECT 1", settings={"log_comment": "{}"}),
                lambda: client.query(f"SELECT * FROM {network.warehouse.database}.plays"),
            ):
                with pytest.raises(DatabaseError, match="Only a SELECT from these views"):
                    refused()
            assert client.command("SELECT count() FROM airings WHERE day < '2026-10-07'") == 6


def test_wrong_passwords_shut_out_only_the_address_that_sent_them(tmp_path):
    app = create_app(Home(Settings(home=tmp_path, bi_password=PASSWORD)))

    async def status(address, password):
        """A query that is too long gets 413 once it is past the login, and needs no warehouse."""
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app, client=(address, 1))) as client:
            login = password and ("bi", password)
            return (await client.post("http://bi/", content=b" " * 100_001, auth=login)).status_code

    def statuses(address, passwords):
        return [asyncio.run(status(address, password)) for password in passwords]

    assert statuses("192.0.2.1", [None, PASSWORD] * 11) == [403, 413] * 11
    assert statuses("192.0.2.1", ["wrong"] * 11 + [PASSWORD]) == [403] * 10 + [429] * 2
    assert statuses("192.0.2.2", [PASSWORD]) == [413]
