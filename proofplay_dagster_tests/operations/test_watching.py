"""Metrics, logs and errors, from the real processes."""

import json
import sys
from dataclasses import replace
from urllib.parse import urlsplit

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from proofplay_dagster.console.accounts import Accounts
from proofplay_dagster.console.links import Links
from proofplay_dagster.console.store import Store
from proofplay_dagster.days import now_ms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.tokens import KEY_HEADER, Tokens
from proofplay_dagster.local import ports, stack
from proofplay_dagster.local.lease import Lease, Service
from proofplay_dagster.local.service_files import Launch
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.network import plays


def test_metrics_and_json_logs_tell_what_happened_and_no_secret(network):
    home = Home.open(replace(network.home.settings, metrics_port=ports.free_port(), log_format="json"))
    token = Tokens(home).issue(["LIFT-1"])["LIFT-1"]
    with stack.running(home, only="ingest") as addresses, httpx.Client(trust_env=False, timeout=30) as web:

        def post(text, token=token):
            headers = {"Authorization": f"Bearer {token}"}
            return web.post(f"{addresses['ingest']}/v1/uploads", content=text, headers=headers).status_code

        text = "".join(f"{line}\n" for line in plays(3))
        assert [post(text + "torn\n"), post(""), post(""), post(text, token[:-1])] == [202, 400, 400, 401]
        network.catch_up()
        assert post(text) == 202
        page = web.get(addresses["metrics"]).text
        assert web.get(f"{addresses['ingest']}/metrics").status_code == 404
        network.warehouse.execute("DROP VIEW open_set_aside_lines")
        partial = web.get(addresses["metrics"]).text

    figures = {
        (sample.name.removeprefix("proofplay_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
    }
    assert [figures["uploads_total", status] for status in ("202", "400", "401", "503")] == [2, 2, 1, 0]
    assert (figures["upload_seconds_count",], figures["lag_uploads",]) == (2, 1)
    assert (figures["lines_total", "accepted"], figures["set_aside_lines", "unreadable"]) == (3, 1)
    assert 0 < now_ms() / 1000 - figures["summarized_through_timestamp_seconds",] < 300
    assert 'source_up{source="warehouse"} 0' in partial
    assert "proofplay_lag_uploads 1" in partial
    assert network.warehouse.value("SELECT headers[{name:String}] FROM raw_uploads", name=KEY_HEADER) == "1"

    logs = "".join(path.read_text() for path in home.path.glob("logs/*"))
    records = [json.loads(line) for line in logs.splitlines()]
    refusals = [(each["part"], each["screen_id"], each["status"]) for each in records if "status" in each]
    assert refusals == [("ingest", "LIFT-1", 400), ("ingest", None, 401)]
    passwords = [urlsplit(url).password for url in (home.settings.broker_url, home.settings.clickhouse_url)]
    for secret in filter(None, (token[-32:-1], home.secret("tokens-1"), *passwords)):
        assert secret not in logs + page + partial


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_part_that_prints_secrets_leaves_none_in_its_log_or_its_error(tmp_path, log_format):
    urls = {
        "broker_url": "kafka://me:kafka%2Fword@127.0.0.1:1",
        "clickhouse_url": "http://me:abc@127.0.0.1:1/db",
        "dagster_database_url": "postgresql://me@127.0.0.1:1/db?password=sénha-longa",
        "alert_webhook_url": "http://127.0.0.1:1/hooks/T0/B0/hookword",
    }
    home = Home.open(Settings(home=tmp_path, log_format=log_format, **urls))
    Links(Store(home)).make("SODA", 1, "ana")
    link = Links(Store(home)).of_order("SODA")[0]["token"]
    login_link, token, key = (
        Accounts(Store(home)).login_link(),
        Tokens(home).issue(["A"])["A"],
        home.secret("tokens-1"),
    )
    said = f"oops {' '.join(urls.values())} kafka/word /hooks/T0/B0/hookword /proof/{link} {login_link}"
    said += f" {token} {key}"
    script = "import json, os; said = os.environ['SAID']; print(json.dumps({'message': said})); print(said)"
    part = Service(
        "leaky", lambda _: Launch([sys.executable, "-c", script], {"SAID": said}, ready_line="never")
    )

    with Lease(home, part) as lease, pytest.raises(ProofplayError, match="oops") as error:
        lease.wait_until_ready()

    log = lease.files.log.read_text()
    assert "oops kafka://[hidden]@127.0.0.1:1" in log
    for secret in (
        "kafka%2F",
        "kafka/word",
        ":abc",
        "longa",
        "hookword",
        link,
        login_link[-32:],
        token[-32:],
        key,
    ):
        assert secret not in log + str(error.value)


def test_metrics_are_refused_on_the_endpoints_port(tmp_path):
    port = ports.free_port()
    home = Home.open(Settings(home=tmp_path, ingest_port=port, metrics_port=port))
    with pytest.raises(ProofplayError, match="another service has"), stack.running(home, only="ingest"):
        pass


def test_a_databases_error_is_a_sentence(network):
    network.warehouse.execute("DROP TABLE raw_batches")
    for command in (["reconcile"], ["sync"]):
        last_line = network.run(*command, exit_code=1).stderr.splitlines()[-1]
        assert last_line.startswith("Error: The warehouse could not do what was asked: Unknown table")
    (network.home.folder("console") / "console.sqlite").write_bytes(b"torn" * 100)
    assert "file is not a database" in network.run("user", "list", exit_code=1).stderr
