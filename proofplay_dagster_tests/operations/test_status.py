from dataclasses import replace

from proofplay_dagster.days import now_ms
from proofplay_dagster.gaps import mapping
from proofplay_dagster.home import Home
from proofplay_dagster.local import services
from proofplay_dagster.local.services import ServiceHealth
from proofplay_dagster.operations import status
from proofplay_dagster.translation.language import Language
from proofplay_dagster.translation.phrases import translated
from proofplay_dagster_tests.network import an_upload, plays


def test_whatever_holds_uploads_up_is_named_with_its_time_and_cause(network, monkeypatch):
    def troubles(**states):
        local = [ServiceHealth(name.replace("_", "-"), state) for name, state in states.items()]
        monkeypatch.setattr(services, "health", lambda _: local)
        return {trouble.kind: trouble.text for trouble in status.assess(network.home).troubles}

    def map_gaps():
        with network.reader() as reader:
            mapping.refresh(network.warehouse, reader)

    running = dict.fromkeys(("ingest", "dagster_daemon", "dagster_code"), "running")
    assert list(troubles()) == ["no_uploads", "gap_map"]
    assert "not known whether the endpoint is running" in troubles()["no_uploads"]

    network.publish(an_upload(plays(1), received=now_ms() - 40 * 60_000))
    map_gaps()
    stopped = troubles(ingest="running")
    assert list(stopped) == ["importer", "gap_map"]
    assert stopped["importer"].startswith("The importer is stopped; uploads have waited 4")
    assert translated(stopped["importer"], Language("pt")).endswith(" minutos.")
    assert stopped["gap_map"].endswith("Dagster's daemon is not running here.")
    assert troubles(**running)["importer"].startswith("The importer is behind")

    network.import_waiting()
    map_gaps()
    assert list(troubles(**running)) == ["no_uploads"]
    assert list(troubles(**running | {"ingest": "stopped"})) == ["endpoint"]
    network.warehouse.execute(
        "ALTER TABLE loaded_batches UPDATE loaded_at = now() - INTERVAL 3 HOUR WHERE 1",
        settings={"mutations_sync": 2},
    )
    assert "have waited 3 hours to reach the reports" in troubles(**running)["summaries"]

    network.receive(an_upload(plays(2)))
    assert troubles(**running) == troubles() == {}

    unusable = replace(network.home.settings, broker_url="nonsense://")
    assert [trouble.kind for trouble in status.assess(Home(unusable)).troubles] == ["broker"]
    unusable = replace(network.home.settings, clickhouse_url="nonsense://")
    assert [trouble.kind for trouble in status.assess(Home(unusable)).troubles] == ["warehouse"]
