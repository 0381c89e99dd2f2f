"""`proofplay doctor`, and what `up` refuses."""

import time
from dataclasses import replace

import pytest
from clickhouse_connect.driver.httpclient import HttpClient
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from proofplay_dagster.broker.kafka.topic import Address, Topic
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local.ports import free_port
from proofplay_dagster.operations.doctor import broker, clickhouse, examining, machines, round_trip
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.warehouse import connect, fence
from proofplay_dagster_tests.local.waiting import eventually


@pytest.fixture(autouse=True)
def wait_for_a_busy_broker(monkeypatch):
    monkeypatch.setattr(broker, "ANSWER_SECONDS", 60)


def test_a_sound_deployment_passes_and_is_left_as_it_was(network):
    states = {row["check"]: row["state"] for row in network.json("doctor") if row["check"] != "disk"}
    checks = ["topic", "version", "grants", "engine", "clocks", "home", "round trip", "fence"]
    assert states == dict.fromkeys([*checks, *(["replicas"] if network.warehouse.cluster else [])], "ok")
    databases = "SELECT count() FROM system.databases WHERE startsWith(name, currentDatabase())"
    assert network.warehouse.value(databases) == 1 and network.books()["received"] == 0


def test_the_round_trip_notices_a_server_that_repeats_rows_or_runs_late_writes(warehouse, monkeypatch):
    monkeypatch.setattr(batches, "undo_unfinished", lambda *_: None)
    monkeypatch.setattr(fence, "_passed", lambda _: "0")
    assert round_trip._count_once(warehouse).state == "unsafe"
    assert round_trip._refuse_late_writes(warehouse).state == "unsafe"


def test_a_user_without_the_rights_for_bi_is_warned_and_may_start(warehouse, monkeypatch):
    ask, data = HttpClient.raw_query, f"ON `{warehouse.database}_bi_data`.*"

    def denying(client, sql, *more, **named):
        return (
            b"0" if sql.startswith("CHECK GRANT") and sql.endswith(data) else ask(client, sql, *more, **named)
        )

    monkeypatch.setattr(HttpClient, "raw_query", denying)
    (warning,) = [
        each for each in examining.before_starting(warehouse.home, "console") if each.check == "grants"
    ]
    assert warning.state == "warning" and warning.detail.startswith("The BI views need")
    assert warning.detail.count("GRANT ") == 1 and f"{data} TO " in warning.detail


def test_up_refuses_what_is_unsafe_and_names_the_fix_but_starts_through_an_outage(network, monkeypatch):
    def refusal(role="console"):
        said = network.run("up", "--only", role, exit_code=1).stderr
        assert not (network.home.path / "logs").exists()
        return said

    with monkeypatch.context() as patch:
        patch.setattr(connect, "OLDEST_VERSION", "99.3")
        assert "Upgrade it to 99.3 or later" in refusal()
    with monkeypatch.context() as patch:
        patch.setattr(machines, "time", type("Slow", (), {"time": lambda: time.time() - 3600}))
        assert "Run a time service" in refusal()
    with monkeypatch.context() as patch:  # The embedded engine has no users to deny anything to.
        ask = HttpClient.raw_query
        patch.setattr(
            HttpClient,
            "raw_query",
            lambda client, sql, *more, **named: (
                b"0" if sql == "CHECK GRANT SELECT ON system.processes" else ask(client, sql, *more, **named)
            ),
        )
        assert "Run: GRANT SELECT ON system.processes TO" in refusal()

    address = Address.parse(network.home.settings.broker_url)
    topic = Topic(address, 60)
    topic.contents()
    limit = ConfigEntry("retention.bytes", "1000000", incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource(ResourceType.TOPIC, address.topic, incremental_configs=[limit])
    topic.admin.incremental_alter_configs([resource])[resource].result(60)
    eventually(lambda: topic.settings()["retention.bytes"] == "1000000")
    assert "Set retention.bytes=-1" in refusal("ingest")
    with pytest.raises(ProofplayError, match="Nothing was started"):
        examining.before_starting(network.home, None)

    down = Home(replace(network.home.settings, clickhouse_url=f"http://127.0.0.1:{free_port()}/proofplay"))
    assert [finding.state for finding in examining.before_starting(down, "dagster")] == ["unknown"]


@pytest.mark.parametrize(
    ("servers", "copies", "active", "state", "words"),
    [
        (3, 3, 3, "ok", "Each of 3"),
        (3, 3, 2, "warning", "Start the others"),
        (2, 2, 2, "warning", "Add servers"),
        (3, 1, 1, "unsafe", "same {shard} macro"),
        (0, 1, 1, "unsafe", "knows no cluster"),
    ],
)
def test_what_a_clusters_figures_mean(servers, copies, active, state, words):
    finding = clickhouse.judge_replicas("main", servers=servers, tables=40, copies=copies, active=active)
    assert finding.state == state and words in finding.detail
