"""What every broker must do. Each test runs on a real Kafka and a real RabbitMQ."""

import os
import re
import socket
from contextlib import closing

import pytest

from player_agent.protocol import MAX_UPLOAD_BYTES
from proofplay_dagster.broker.interface import BrokerHealth, BrokerUnavailable, Upload
from proofplay_dagster.days import HOUR_MS, now_ms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import mapping
from proofplay_dagster.operations.alerts import watches
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster_tests import network as stories
from proofplay_dagster_tests.broker.client import NO_LIMIT, Client, an_upload, uploads_of


@pytest.fixture
def broker(any_url):
    with closing(Client(any_url)) as client:
        yield client


@pytest.fixture
def network(network_on, any_url):
    return network_on(any_url)


def bodies(uploads):
    return sorted(upload.body for upload in uploads)


def test_largest_upload_comes_back_as_it_was_sent(broker):
    headers = {"Proofplay-Agent": "x" * 128}
    upload = Upload("🎬" * 64, 1_700_000_000_000, os.urandom(MAX_UPLOAD_BYTES), True, 2**24, 7, headers)
    broker.publish(upload, upload)
    deliveries = broker.drain()
    assert uploads_of(*deliveries) == [upload, upload]
    assert len({message.origin for message in deliveries[0].messages}) == 2


def test_lag_counts_what_waits_and_names_the_oldest_however_often_it_looks(broker):
    empty = broker.lag()
    assert (empty.uploads, empty.oldest_received_ms) == (0, None)
    broker.publish(an_upload(received_ms=1000))
    broker.drain()
    for number in range(5):
        broker.publish(an_upload(f"SP-{number}", 2000 + number))
    for lag in (*(broker.lag() for _ in range(25)), broker.reader.lag(None)):
        assert (lag.uploads, lag.oldest_received_ms, lag.is_exact) == (5, 2000, True)
    assert len(uploads_of(*broker.drain())) == 5
    assert broker.lag().uploads == broker.reader.lag(None).uploads == 0
    assert broker.is_ready() and broker.reader.troubles() == BrokerHealth()


@pytest.mark.parametrize("limit", [{"max_lines": 3000}, {"max_bytes": 300_000}])
def test_backlog_is_read_once_in_bounded_batches_up_to_where_it_began(broker, limit):
    uploads = [an_upload(f"SP-{number}") for number in range(1200)]
    broker.publish(*uploads)
    with broker.reading() as backlog:
        broker.publish(late := an_upload("too late"))
        batches = broker.rest_of(backlog, **limit)
    assert max(len(batch.messages) for batch in batches) == 300
    assert bodies(uploads_of(*batches)) == bodies(uploads)
    assert uploads_of(*broker.drain()) == [late]


def test_upload_larger_than_a_batch_is_still_delivered_and_a_screen_keeps_its_order(broker):
    uploads = [an_upload(lines=1000) for _ in range(3)]
    for upload in uploads:
        broker.publish(upload)
    assert [uploads_of(each) for each in broker.drain(max_lines=1)] == [[upload] for upload in uploads]


def test_only_what_was_confirmed_is_gone_after_more_failures_than_any_delivery_limit(broker):
    uploads = [an_upload() for _ in range(6)]
    broker.publish(*uploads)
    with broker.reading() as backlog:
        stored = backlog.take(max_bytes=10**12, max_lines=20)
        assert backlog.take(**NO_LIMIT).messages  # Read ahead, and never stored.
        broker.confirm(backlog, stored)
    for _ in range(25):
        with broker.reading() as backlog:
            assert len(backlog.take(**NO_LIMIT).messages) == 4
    assert bodies(uploads_of(stored, *broker.drain())) == bodies(uploads)
    assert broker.reader.troubles() == BrokerHealth()


def test_broker_that_is_not_there_refuses_and_its_password_is_not_told(any_url):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = re.sub(r":[^:@]+@127.0.0.1:\d+", f":s3cret@127.0.0.1:{held.getsockname()[1]}", any_url)
        with closing(Client(url)) as broker:
            with pytest.raises(BrokerUnavailable, match=str(held.getsockname()[1])) as refusal:
                broker.publish(an_upload())
            assert "s3cret" not in str(refusal.value) and not broker.is_ready()


def test_warehouse_that_fails_at_the_second_batchs_ledger_row_costs_no_play(network, monkeypatch):
    lines, insert, seen = stories.plays(40), Warehouse.insert, []

    def failing(warehouse, name, *arguments, **keywords):
        seen.append(name)
        if name == "raw_batches" and seen.count(name) == 2:
            raise ProofplayError("The warehouse is down.")
        return insert(warehouse, name, *arguments, **keywords)

    network.publish(*(stories.an_upload(lines[first : first + 10]) for first in range(0, 40, 10)))
    monkeypatch.setattr(raw, "MAX_BATCH_LINES", 10)
    monkeypatch.setattr(Warehouse, "insert", failing)
    with pytest.raises(ProofplayError, match="is down"):
        network.import_waiting()
    with network.reader() as reader:
        assert reader.lag(raw.position(network.warehouse)).uploads == 3
    network.catch_up()
    assert network.plays_by_day() == {"2026-10-05": 40}
    assert network.books() == {"received": 40, "accepted": 40, "duplicates": 0, "set_aside": 0}


def test_status_alerts_readiness_and_gap_map_see_a_stalled_import_until_sync(network):
    def heard_ms():
        with network.reader() as reader:
            return mapping.refresh(network.warehouse, reader).mark.heard_ms

    def concerns():
        return "not_imported" in network.run("invoice", "readiness", "2026-10", "--format", "json").stdout

    received_ms = now_ms() - 2 * HOUR_MS
    network.publish(stories.an_upload(stories.plays(3), received=received_ms))
    status = network.json("status")
    assert (status["lag_uploads"], status["dead_letters"]) == (1, 0) and status["lag_seconds"] >= 7200
    assert [alert.kind for alert in watches.lag(network.home)] == ["import_stalled"]
    assert heard_ms() == received_ms and concerns()

    network.run("sync")
    assert network.plays_by_day() == {"2026-10-05": 3}
    assert network.json("status")["lag_uploads"] == 0
    assert [*watches.lag(network.home), *watches.broker(network.home)] == []
    assert heard_ms() > received_ms + HOUR_MS and not concerns()
    books = network.json("reconcile")
    assert (books["accepted"], books["dead_letters"], books["balanced"]) == (3, 0, True)
