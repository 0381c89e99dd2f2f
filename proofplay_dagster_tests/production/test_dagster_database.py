import json
import os
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import httpx
import psutil
import psycopg2
import pytest

from proofplay_dagster.defs import housekeeping
from proofplay_dagster.defs.importing import import_job
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import dagster_database, dagster_home, stack
from proofplay_dagster.runs import runner
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.local.waiting import eventually
from proofplay_dagster_tests.network import EXAMPLE, Network, example_uploads
from proofplay_dagster_tests.production.postgres import postgres

EXPECTED = json.loads((EXAMPLE / "expected.json").read_text())


@pytest.fixture(scope="module")
def database_url():
    with postgres() as url:
        yield url
    os.environ.pop(dagster_database.VARIABLE, None)


def ask(url, sql):
    with closing(psycopg2.connect(url)) as connection, connection, connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.description and cursor.fetchone()[0]


def test_dagster_runs_on_postgres_and_wiping_it_loses_no_billing_fact(network, database_url, use_settings):
    home = use_settings(replace(network.home.settings, dagster_database_url=database_url))
    network, secret = Network(replace(network.warehouse, home=home)), urlsplit(database_url).password[-16:]
    network.run("catalog", "load", EXAMPLE / "catalog")
    network.receive(*example_uploads("october"))
    october = network.json("invoice", "close", "2026-10")
    assert ask(database_url, "SELECT count(*) FROM runs WHERE status = 'SUCCESS'")

    ask(database_url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    network.publish(*example_uploads("october"), *example_uploads("november"))
    with stack.running(home, only="dagster") as addresses:
        imports = (
            f"SELECT count(*) FROM runs WHERE status = 'SUCCESS' AND pipeline_name = '{import_job.name}'"
        )
        eventually(lambda: ask(database_url, imports))
        query = {"query": "{ instance { info } }"}
        in_the_open = httpx.post(
            f"{addresses['dagster']}/graphql", json=query, timeout=60, trust_env=False
        ).text
        assert "postgres" in in_the_open
        in_the_open += str([each.info for each in psutil.process_iter(["cmdline"])])
    november = network.json("invoice", "close", "2026-11")

    assert network.json("invoice", "show", "2026-10") == october
    assert [(row["number"], row["total"]) for row in november] == [
        (number, row["total"]) for number, row in enumerate(EXPECTED["november"]["invoices"], 4)
    ]
    files = [path for path in home.path.rglob("*") if path.is_file()]
    assert secret not in in_the_open and not any(secret.encode() in path.read_bytes() for path in files)
    assert not [path for path in files if path.suffix == ".db"]

    with runner.runner(network.warehouse) as jobs:
        jobs.run(import_job.name)  # So that the sensor's is no longer the last.
        before = ask(database_url, "SELECT count(*) FROM event_logs")
        assert housekeeping.delete_runs(jobs.instance, datetime.now(UTC) + timedelta(days=8))
        assert ask(database_url, "SELECT count(*) FROM event_logs") < before


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (("p%40ss", "mistyped"), "password authentication failed"),
        (("/postgres", "/other"), '"other" does not exist'),
        (("%40", "@"), "percent-encoded"),
        (("postgresql:", "mysql:"), "must look like"),
        (("://", ""), "must look like"),
    ],
)
def test_a_database_that_cannot_be_opened_is_refused_without_its_password(
    database_url, tmp_path, wrong, cause
):
    home = Home.open(Settings(home=tmp_path, dagster_database_url=database_url.replace(*wrong)))
    with pytest.raises(ProofplayError, match=cause) as refusal:
        dagster_home.prepare(home)
    assert urlsplit(database_url).password[-16:] not in str(refusal.value)
