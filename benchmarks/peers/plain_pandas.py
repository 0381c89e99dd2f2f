"""The plain pandas pipeline.

It reads the same topic, and writes to the same engine with the same fsync. It keeps no raw uploads,
checks no line, sets nothing aside, judges nothing, and knows a duplicate by its UUID alone.
"""

import gzip
import io
from contextlib import closing

import pandas as pd
from harness import Clock

from peers.scratch import DURABLE, LINE, own_database
from proofplay_dagster.broker.connect import open_reader
from proofplay_dagster.broker.interface import Position

COLUMNS = ["boot", "seq", "order_id", "content_id", "type", "start", "end", "screen_id", "uuid"]
LINES_A_BATCH = 2_150_000  # One cycle of the whole network.

SUMMARIES = {
    "order_windows": "order_id, content_id",
    "screen_windows": "screen_id",
}


def create_tables(client):
    line = LINE.format(uuid="UUID")
    client.command(f"CREATE TABLE batch {LINE.format(uuid='String')} ENGINE = Memory")
    client.command(f"CREATE TABLE fresh {line} ENGINE = Memory")
    client.command(f"CREATE TABLE stage {line} ENGINE = MergeTree ORDER BY (screen_id, start) {DURABLE}")
    client.command(
        f"CREATE TABLE plays {line} ENGINE = ReplacingMergeTree "
        f"ORDER BY (intDiv(start, 600000), screen_id, start, boot, seq) {DURABLE}"
    )
    for table, keys in SUMMARIES.items():
        client.command(
            f"CREATE TABLE {table} ENGINE = ReplacingMergeTree ORDER BY (window, {keys}) {DURABLE} "
            f"AS {regrouped(keys)}"
        )


def regrouped(keys):
    return (
        f"SELECT intDiv(start, 600000) AS window, {keys}, count() AS airings, sum(end - start) AS airtime_ms "
        f"FROM plays WHERE window IN (SELECT intDiv(start, 600000) FROM fresh) GROUP BY window, {keys}"
    )


def run(url):
    """Import the whole topic. Returns the time spent, and the plays of each order by the summaries."""
    with own_database() as warehouse, closing(open_reader(url)) as reader:
        create_tables(warehouse.client)
        clock = Clock()
        with reader.reading(Position()) as backlog:
            drain(warehouse.client, backlog)
        spent = clock.spent()
        plays = warehouse.rows("SELECT order_id, sum(airings) FROM order_windows FINAL GROUP BY order_id")
        return spent, dict(map(dict.values, plays))


def drain(client, backlog):
    while delivery := backlog.take(max_bytes=2**31, max_lines=LINES_A_BATCH):
        text = b"".join(gzip.decompress(message.upload.body) for message in delivery.messages)
        ids = dict.fromkeys(["order_id", "content_id", "type", "screen_id", "uuid"], str)
        lines = pd.read_csv(io.BytesIO(text), sep=";", names=COLUMNS, dtype=ids, na_filter=False)
        client.insert_df("batch", lines.drop_duplicates("uuid"))
        client.command(
            "INSERT INTO fresh SELECT * FROM batch WHERE toUUID(uuid) NOT IN (SELECT uuid FROM stage)"
        )
        client.command("INSERT INTO stage SELECT * FROM fresh")
        client.command("INSERT INTO plays SELECT * FROM fresh")
        for table, keys in SUMMARIES.items():
            client.command(f"INSERT INTO {table} {regrouped(keys)}")
        client.command("TRUNCATE TABLE batch")
        client.command("TRUNCATE TABLE fresh")
