"""Each alert, raised by what it is about, on the real broker and engine."""

import shutil
import socket
from dataclasses import replace
from datetime import date
from types import SimpleNamespace

import pytest
from confluent_kafka import TopicPartition

from proofplay_dagster.broker.interface import Position
from proofplay_dagster.days import DAY_MS, HOUR_MS, now_ms
from proofplay_dagster.gaps import mapping
from proofplay_dagster.home import Home
from proofplay_dagster.local import dagster_home
from proofplay_dagster.local.lease import Lease
from proofplay_dagster.operations.alerts import watches
from proofplay_dagster.operations.alerts.rounds import CannotTell
from proofplay_dagster.pipeline.importing import stage
from proofplay_dagster.runs import alerts, runner
from proofplay_dagster_tests.local.waiting import eventually
from proofplay_dagster_tests.network import Line, an_upload, plays
from proofplay_dagster_tests.pipeline.test_broker_losses import admin


def kinds(alerts):
    return [alert.kind for alert in alerts]


@pytest.fixture
def dead_address():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"user:s3cret@127.0.0.1:{held.getsockname()[1]}"


def test_an_importer_stopped_for_39_hours_is_told_of_even_with_the_warehouse_down(network, dead_address):
    blind = Home(replace(network.home.settings, clickhouse_url=f"http://{dead_address}/proofplay"))
    network.receive(an_upload(plays(1), received=now_ms() - 50 * HOUR_MS))
    for hours, due in ((0, []), (1, ["import_stalled"]), (39, ["import_stalled", "lag_near_retention"])):
        network.publish(an_upload(plays(1), received=now_ms() - hours * HOUR_MS))
        assert kinds(watches.lag(network.home)) == kinds(watches.lag(blind)) == due
        network.import_waiting()
    assert kinds(watches.lag(network.home)) == []
    [down] = watches.warehouse(blind)
    assert down.kind == "warehouse_down" and "s3cret" not in down.text
    with pytest.raises(CannotTell):
        list(watches.set_aside_lines(blind))


def test_a_broker_that_refuses_uploads(network, dead_address):
    assert kinds(watches.broker(network.home)) == []
    refusing = Home(replace(network.home.settings, broker_url=f"kafka://{dead_address}"))
    assert kinds(watches.broker(refusing)) == ["broker_refusing"]


def test_uploads_that_expired_unread(network):
    network.receive(an_upload(plays(1)))
    assert kinds(watches.broker_losses(network.home)) == []
    network.publish(an_upload(plays(2)), an_upload(plays(3)))
    client, topic = admin(network)
    with network.reader() as reader:
        ends = reader.lag(Position()).end.next_offsets
    for deletion in client.delete_records([TopicPartition(topic, *end) for end in ends.items()]).values():
        deletion.result()
    network.import_waiting()
    [alert] = watches.broker_losses(network.home)
    assert (alert.kind, alert.subject) == ("uploads_expired", "batch 2") and "2 uploads" in alert.text


def test_set_aside_lines_jump_only_against_the_usual_share(network):
    def receive(good, bad):
        network.publish(an_upload([*plays(good), *["torn"] * bad]))
        network.import_waiting()
        return kinds(watches.set_aside_lines(network.home))

    assert receive(900, 99) == []
    assert receive(1, 1) == ["set_aside_jump"]
    network.warehouse.execute(
        "ALTER TABLE staged_batches UPDATE staged_at = now() - INTERVAL 1 DAY WHERE 1",
        settings={"mutations_sync": 2},
    )
    assert receive(900, 150) == []
    assert receive(1, 400) == ["set_aside_jump"]


@pytest.mark.parametrize(
    ("silent", "for_ms", "due"), [(4, HOUR_MS, []), (5, HOUR_MS, ["silent_screens_jump"]), (5, DAY_MS, [])]
)
def test_screens_that_go_silent_together(network, tmp_path, silent, for_ms, due):
    screens = [f"S{number}" for number in range(10)]
    (tmp_path / "screens.csv").write_text("\n".join(["screen_id", *screens]))
    network.run("catalog", "load", tmp_path / "screens.csv")
    last_ms = [now_ms() - (for_ms if number < silent else 60_000) for number in range(10)]
    network.publish(
        *(an_upload([Line(1, ms, screen=each)]) for each, ms in zip(screens, last_ms, strict=True))
    )
    network.import_waiting()
    with network.reader() as reader:
        mapping.refresh(network.warehouse, reader)
    assert kinds(watches.silent_screens(network.home)) == due


def test_a_stopped_importer_is_not_told_of_as_silent_screens(network, tmp_path):
    screens = [f"S{number}" for number in range(10)]
    (tmp_path / "screens.csv").write_text("\n".join(["screen_id", *screens]))
    network.run("catalog", "load", tmp_path / "screens.csv")
    then_ms = now_ms() - HOUR_MS
    uploads = [an_upload([Line(1, then_ms - 60_000, screen=each)], received=then_ms) for each in screens]
    network.receive(*uploads)
    network.publish(uploads[0])
    with network.reader() as reader:
        mapping.refresh(network.warehouse, reader)
    assert kinds(watches.silent_screens(network.home)) == ["gap_map_stalled"]


@pytest.mark.parametrize(("free", "due"), [(9, ["low_disk"]), (11, [])])
def test_low_disk(warehouse, monkeypatch, free, due):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(used=100 - free, free=free))
    assert kinds(watches.disk(warehouse.home)) == due
    monkeypatch.setattr(watches, "LOW_DISK_SHARE", len(due))
    assert kinds(watches.warehouse(warehouse.home)) == due


def test_a_failed_run_stands_until_one_succeeds(network, monkeypatch):
    network.receive(an_upload(plays(3)))
    with runner.runner(network.warehouse) as jobs:
        with monkeypatch.context() as broken:
            broken.setattr(stage, "staging", lambda *_: int("s3cret"))
            with pytest.raises(ValueError, match="s3cret"):
                jobs.run("import_uploads")
        [alert] = alerts.failed_runs(jobs.instance)
        assert alert.subject == "import_uploads" and "s3cret" not in alert.text
        jobs.run("import_uploads")
        assert kinds(alerts.failed_runs(jobs.instance)) == []


def test_the_part_tells_the_log_and_the_webhook(network, webhook):
    network.publish(an_upload(plays(1), received=now_ms() - 39 * HOUR_MS))
    home = Home(replace(network.home.settings, alert_webhook_url=webhook.url))
    with Lease(home, dagster_home.ALERTS) as lease:
        lease.wait_until_ready()
        eventually(lambda: ("lag_near_retention", "firing") in webhook.heard())
    assert "cannot_check" not in dict(webhook.heard())
    assert "lag_near_retention: 1 uploads wait" in lease.files.log.read_text()


def test_a_days_failure_is_made_good_by_a_run_that_takes_its_neighbour_too(network):
    def import_and_summarize(*lines):
        network.publish(an_upload(list(lines)))
        network.import_waiting()
        runner.summarize(network.warehouse)

    runner.recalculate(network.warehouse, [date(2026, 10, 5)])  # An earlier success makes nothing good.
    network.warehouse.execute("ALTER TABLE summaries ADD CONSTRAINT broken CHECK day != '2026-10-05'")
    with pytest.raises(Exception, match="broken"):
        import_and_summarize(*plays(3))
    with runner.runner(network.warehouse) as jobs:
        jobs.run("summarize", "2026-10-09")
        assert len(list(alerts.failed_runs(jobs.instance))) == 1
        network.warehouse.execute("ALTER TABLE summaries DROP CONSTRAINT broken")
        import_and_summarize(*plays(2, "2026-10-06 09:00", 10))
        assert not list(alerts.failed_runs(jobs.instance))
