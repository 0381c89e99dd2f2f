"""What the broker loses is noticed and recorded, and what the warehouse loses is read again."""

import time
from dataclasses import replace

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from proofplay_dagster.broker.interface import Position
from proofplay_dagster.broker.kafka.topic import Address
from proofplay_dagster.operations.alerts import watches
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster_tests.network import an_upload, plays

LINES = plays(40)


def upload(number):
    return an_upload(LINES[10 * number : 10 * number + 10])


def admin(network):
    address = Address.parse(network.home.settings.broker_url)
    return AdminClient(address.client_settings()), address.topic


def incidents(network):
    return network.warehouse.query("SELECT incident FROM raw_batches ORDER BY batch")["incident"].to_pylist()


def test_uploads_that_expired_unread_are_recorded_and_the_import_goes_on(network):
    network.receive(upload(0))
    network.publish(upload(1), upload(2))
    client, topic = admin(network)
    with network.reader() as reader:
        ends = reader.lag(Position()).end.next_offsets
    for deletion in client.delete_records([TopicPartition(topic, *end) for end in ends.items()]).values():
        deletion.result()
    network.receive(upload(3))
    books = network.json("reconcile")
    assert (books["accepted"], books["expired_uploads"], books["balanced"]) == (20, 2, True)


def test_a_recreated_topic_is_read_from_its_start_and_recorded(network):
    network.receive(upload(0), upload(1))
    client, topic = admin(network)
    client.delete_topics([topic])[topic].result()
    while topic in client.list_topics().topics:
        time.sleep(0.05)
    network.receive(upload(2))
    assert network.plays_by_day() == {"2026-10-05": 30}
    assert network.json("reconcile")["recreated_topics"] == 1


@pytest.mark.parametrize("has_fingerprints", [True, False])
def test_a_broker_put_back_and_grown_past_the_position_is_read_again(network, use_settings, has_fingerprints):
    copied = upload(0)
    network.receive(copied, upload(1))
    if not has_fingerprints:  # As release 0.1.0 left its ledger.
        network.warehouse.execute(
            "ALTER TABLE raw_batches UPDATE fingerprints = map() WHERE 1 SETTINGS mutations_sync = 2"
        )
    with network.reader() as reader:
        assert reader.lag(raw.position(network.warehouse)).uploads == 0

    # The older copy is another topic, whose id the ledger is given.
    settings = network.home.settings
    network.home = use_settings(replace(settings, broker_url=f"{settings.broker_url}-copy"))
    network.publish(copied, upload(2))
    with network.reader() as reader:
        network.warehouse.execute(
            "ALTER TABLE raw_batches UPDATE topic_id = {id:String} WHERE 1 SETTINGS mutations_sync = 2",
            id=reader.lag(Position()).end.topic_id,
        )
        assert reader.lag(raw.position(network.warehouse)).uploads == 2
    network.receive(upload(3))
    network.catch_up()
    assert network.books() == {"received": 50, "accepted": 40, "duplicates": 10, "set_aside": 0}
    assert [alert.kind for alert in watches.broker_losses(network.home)] == ["broker_restored"]


def test_a_warehouse_put_back_to_an_older_state_is_repaired_from_the_broker(network):
    network.receive(upload(0))
    warehouse = network.warehouse
    sql = "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%Tree'"
    tables = warehouse.query(sql)["name"].to_pylist()
    for table in tables:
        warehouse.execute(f"CREATE TABLE old_{table} CLONE AS {table}")
    network.receive(upload(1), upload(2))
    for table in tables:
        warehouse.execute(f"EXCHANGE TABLES old_{table} AND {table}")
    assert network.plays_by_day() == {"2026-10-05": 10}

    network.receive(upload(3))
    assert network.plays_by_day() == {"2026-10-05": 40}
    assert incidents(network) == ["", "warehouse_behind"]


def test_offsets_with_no_upload_or_hole_behind_them_fail_the_books(network):
    network.receive(upload(0), upload(1))
    network.warehouse.execute("ALTER TABLE raw_uploads DELETE WHERE upload = 1 SETTINGS mutations_sync = 2")
    assert "raw_uploads holds 1 uploads of batch 1" in network.run("reconcile", exit_code=1).stderr
    network.warehouse.execute(
        "ALTER TABLE raw_batches UPDATE uploads = 1 WHERE 1 SETTINGS mutations_sync = 2"
    )
    assert "Batch 1 passed 2 offsets of the broker, but has 1" in network.run("reconcile", exit_code=1).stderr
