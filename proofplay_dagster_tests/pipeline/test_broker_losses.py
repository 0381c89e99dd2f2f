"""What the broker loses is noticed and recorded, and what the warehouse loses is read again."""

import time

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from proofplay_dagster.broker.interface import Position
from proofplay_dagster.broker.kafka.topic import Address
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
