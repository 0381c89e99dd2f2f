"""What only Kafka does. `test_contract.py` has the rest."""

import time
from contextlib import closing

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from proofplay_dagster.broker.connect import open_reader
from proofplay_dagster.broker.interface import BrokerUnavailable, Hole, Position
from proofplay_dagster.broker.kafka import envelope, reader
from proofplay_dagster.broker.kafka.topic import Address
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster_tests.broker import client
from proofplay_dagster_tests.broker.client import NO_LIMIT, an_upload, uploads_of


class Broker(client.Client):
    def __init__(self, url):
        super().__init__(url)
        self.address = Address.parse(url)
        self.topic = self.address.topic
        self.admin = AdminClient(self.address.client_settings())

    def take(self, after=None, **limits):
        after = after or Position()
        return self.reader.take(after, self.reader.lag(after).end, **(NO_LIMIT | limits))

    def expire(self, partition, before):
        for answer in self.admin.delete_records([TopicPartition(self.topic, partition, before)]).values():
            answer.result()


def partition_of(message):
    return int(message.origin.partition(":")[0])


@pytest.fixture
def broker(broker_url):
    with closing(Broker(broker_url)) as broker:
        yield broker


def test_topic_fsyncs_and_keeps_three_days_by_the_brokers_clock(broker):
    broker.publish(an_upload())
    [answer] = broker.admin.describe_configs([ConfigResource("topic", broker.topic)]).values()
    settings = {name: entry.value for name, entry in answer.result().items()}
    assert settings["flush.messages"] == "1"
    assert settings["retention.ms"] == str(72 * 3600 * 1000)
    assert settings["message.timestamp.type"] == "LogAppendTime"


def test_a_batch_takes_from_every_partition(broker):
    broker.publish(*(an_upload(f"SP-{number}") for number in range(200)))
    assert set(map(partition_of, broker.take(max_lines=300).messages)) == {0, 1, 2}


@pytest.mark.parametrize("kept", [0, 2])
def test_uploads_that_expired_unread_are_a_hole(broker, kept):
    broker.publish(*(an_upload() for _ in range(6)))
    first = broker.take(max_lines=1)
    partition = partition_of(first.messages[0])
    broker.expire(partition, before=6 - kept)
    assert broker.reader.lag(first.position).uploads == 5
    rest = broker.take(first.position)
    assert rest.holes == [Hole(partition, 1, 5 - kept)]
    assert len(rest.messages) == kept
    assert broker.reader.lag(rest.position).uploads == 0


def test_topic_made_anew_is_read_from_its_start(broker):
    broker.publish(an_upload())
    old = broker.take().position
    broker.admin.delete_topics([broker.topic])[broker.topic].result()
    while broker.reader.lag(old).end.topic_id == old.topic_id:
        time.sleep(0.05)
    with pytest.raises(BrokerUnavailable, match="made anew"):
        broker.reader.take(Position(), old, **NO_LIMIT)
    uploads = [an_upload(), an_upload()]
    try:
        broker.publish(*uploads)
    except BrokerUnavailable:  # A player would try again.
        broker.publish(*uploads)
    assert uploads_of(broker.take(old)) == uploads


def test_position_past_the_end_of_a_restored_broker_skips_nothing(broker):
    broker.publish(upload := an_upload())
    broker.position = Position(broker.take().position.topic_id, dict.fromkeys(range(3), 50))
    [delivery] = broker.drain()
    assert (uploads_of(delivery), delivery.incident) == ([upload], "broker_restored")


@pytest.mark.parametrize(
    "setting",
    [{"cleanup.policy": "compact,delete"}, {"retention.ms": "3600000"}, {"retention.bytes": "100000"}],
)
def test_topic_that_could_drop_an_upload_takes_none(broker, setting):
    broker.admin.create_topics([NewTopic(broker.topic, 1, 1, config=setting)])[broker.topic].result()
    with pytest.raises(BrokerUnavailable, match=f"Set {next(iter(setting))}="):
        broker.publish(an_upload())


@pytest.mark.parametrize(("setting", "kept_ms"), [(86_400_000, 86_400_000), (-1, None)])
def test_a_topics_own_retention_is_known(broker, setting, kept_ms):
    topic = NewTopic(broker.topic, 1, 1, config={"retention.ms": str(setting)})
    broker.admin.create_topics([topic])[broker.topic].result()
    broker.publish(an_upload())
    assert broker.reader.retention_ms() == kept_ms


def test_messages_from_strangers_keep_their_bytes_and_have_no_screen(broker):
    broker.reader.lag(Position())
    good = envelope.header(an_upload())
    strangers = [
        (None, b"no key or header\n", None),
        (b"SP-1", None, good),
        (b"\xff", b"key is not text", good),
        (b"SP;1", b"key is no id", good),
        (b"SP-1", b"not JSON", b"\xff{"),
        (b"SP-1", b"nested", b"[" * 100_000),
        (b"SP-1", b"no object", b"[1]"),
        (b"SP-1", b"wrong type", good.replace(b'"newlines":10', b'"newlines":"10"')),
        (b"SP-1", b"out of range", good.replace(b"1791205200000", b"1" * 30)),
    ]
    producer = Producer(broker.address.client_settings())
    for key, value, header in strangers:
        producer.produce(broker.topic, value, key, partition=0, headers={envelope.HEADER: header})
    producer.flush()
    assert broker.reader.lag(Position()).oldest_received_ms > 1_700_000_000_000
    assert [(upload.screen_id, upload.body) for upload in uploads_of(broker.take())] == [
        ("", value or b"") for _, value, _ in strangers
    ]


def test_confirmed_position_shows_in_kafkas_own_tools(broker):
    broker.publish(an_upload(), an_upload())
    [delivery] = broker.drain()
    with closing(Consumer({**broker.address.client_settings(), "group.id": reader.GROUP})) as consumer:
        [committed] = consumer.committed(
            [TopicPartition(broker.topic, partition_of(delivery.messages[0]))], 10
        )
    assert committed.offset == 2


def test_local_broker_wants_its_password(broker_url, monkeypatch):
    monkeypatch.setattr(reader, "PATIENCE_SECONDS", 1)
    address = Address.parse(broker_url)
    with pytest.raises(BrokerUnavailable, match="refused the user name or password") as refusal:
        open_reader(broker_url.replace(address.password, "mistyped")).lag(Position())
    assert "mistyped" not in str(refusal.value)
    with pytest.raises(BrokerUnavailable):
        open_reader(f"kafka://{address.servers}").lag(Position())


def test_url_gives_servers_topic_and_credentials():
    assert Address.parse("kafka://a:1,[::1]:2") == Address("a:1,[::1]:2", "proofplay.uploads", "", "")
    assert Address.parse("kafka://me:p%40ss@a:1/other") == Address("a:1", "other", "me", "p@ss")


@pytest.mark.parametrize("url", ["a:9092", "http://me:secret@a:1", "kafka://", "kafka://a:1?tls=1"])
def test_other_urls_are_refused_without_being_repeated(url):
    with pytest.raises(ProofplayError, match="PROOFPLAY_BROKER_URL must look like") as refusal:
        open_reader(url)
    assert "secret" not in str(refusal.value)
