"""What a ClickHouse user would pick: the Kafka table engine, a ReplacingMergeTree and two summing views.

It reads the same uploads from the same Kafka, as plain text that the topic compresses with zstd, and has the
same fsync. It keeps no raw uploads, checks no line, judges nothing and maps no gaps. Its sums count every
resent line again, and its table does so until a merge.
"""

import json
import tempfile
import time
from contextlib import suppress
from dataclasses import replace

import chdb
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions
from harness import Clock
from isal import igzip

from peers.scratch import DURABLE, LINE
from proofplay_dagster.broker.kafka.topic import MAX_MESSAGE_BYTES, Address, Topic

TOPIC = "plain-text"
PARTITIONS = 4  # Of three, one consumer would get twice the work of the other.

# The last block is written after ten empty polls. With the default timeout, those would add five seconds.
QUEUE = """
    CREATE TABLE queue {columns} ENGINE = Kafka SETTINGS
        kafka_broker_list = '{at.servers}', kafka_topic_list = '{at.topic}', kafka_group_name = '{group}',
        kafka_security_protocol = 'sasl_plaintext', kafka_sasl_mechanism = 'PLAIN',
        kafka_sasl_username = '{at.user}', kafka_sasl_password = '{at.password}',
        kafka_format = 'CSV', format_csv_delimiter = ';', input_format_csv_detect_header = 0,
        kafka_num_consumers = 2, kafka_thread_per_consumer = 1, kafka_max_block_size = 1000000,
        kafka_poll_max_batch_size = 1000, kafka_poll_timeout_ms = 10
"""
PLAYS = f"""
    CREATE TABLE plays {LINE.format(uuid="UUID")} ENGINE = ReplacingMergeTree
    ORDER BY (intDiv(start, 3600000), screen_id, start, boot, seq) {DURABLE}
"""
SUMS = """
    CREATE MATERIALIZED VIEW {name} ENGINE = SummingMergeTree ORDER BY (window, {keys}) {durable} AS
    SELECT intDiv(start, 600000) AS window, {keys}, count() AS airings, sum(end - start) AS airtime_ms
    FROM plays GROUP BY window, {keys}
"""
SUMMARIES = {"order_windows": "order_id, content_id", "screen_windows": "screen_id"}
SUMMED = "SELECT least((SELECT sum(airings) FROM order_windows), (SELECT sum(airings) FROM screen_windows))"
HAS_READ = "SELECT sum(num_messages_read) FROM system.kafka_consumers"
PLAYS_BY_ORDER = "SELECT order_id, toUInt32(count()) FROM plays FINAL GROUP BY order_id"


def _address(url):
    return replace(Address.parse(url), topic=TOPIC)


def publish(url, runs_of_uploads):
    address = _address(url)
    topic = Topic(address, 15)
    topic.contents()  # Creates it, with the settings of Proofplay's own.
    topic.admin.create_partitions([NewPartitions(TOPIC, PARTITIONS)])[TOPIC].result()
    while len(topic.contents().offsets) < PARTITIONS:
        time.sleep(0.1)
    producer = Producer(
        {**address.client_settings(), "compression.type": "zstd", "message.max.bytes": MAX_MESSAGE_BYTES}
    )
    for uploads in runs_of_uploads:
        for upload in uploads:
            producer.produce(TOPIC, igzip.decompress(upload.body), upload.screen_id.encode())
        producer.flush()


def run(url, lines):
    """From its first message until both sums hold all the `lines`. It has an embedded engine of its own."""
    with tempfile.TemporaryDirectory() as folder, chdb.connect(folder) as engine:

        def wait_for(query, least, every_seconds, most_seconds):
            deadline = time.monotonic() + most_seconds
            while int(engine.query(query).bytes()) < least:
                if time.monotonic() > deadline:
                    raise TimeoutError(query)
                time.sleep(every_seconds)

        engine.query(PLAYS)
        for name, keys in SUMMARIES.items():
            engine.query(SUMS.format(name=name, keys=keys, durable=DURABLE))
        # It reads ids as plain text, which is quicker than straight into `LowCardinality`.
        columns = LINE.format(uuid="UUID").replace("LowCardinality(String)", "String")
        with suppress(chdb.ChdbError):  # chDB 26.11 says "Shutdown was called", and yet creates the table.
            engine.query(QUEUE.format(columns=columns, at=_address(url), group=time.time_ns()))
        engine.query("CREATE MATERIALIZED VIEW feed TO plays AS SELECT * FROM queue")
        wait_for(HAS_READ, 1, 0.01, 30)
        clock = Clock()
        wait_for(SUMMED, lines, 0.1, 600)
        spent = clock.spent()
        plays = dict(json.loads(engine.query(PLAYS_BY_ORDER, "JSONCompact").bytes())["data"])
        engine.query("DROP TABLE queue SYNC")
        return spent, plays
