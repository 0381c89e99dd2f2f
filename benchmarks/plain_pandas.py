"""The plain pandas pipeline, which `importing.py` measures Proofplay against.

It reads the same topic, and writes to the same engine with the same fsync. It keeps no raw uploads,
checks no line, sets nothing aside, judges nothing, and knows a duplicate by its UUID alone.
"""

import gzip
import io

import pandas as pd

from proofplay_dagster.broker.interface import Position

COLUMNS = ["boot", "seq", "order_id", "content_id", "type", "start", "end", "screen_id", "uuid"]
LINES_A_BATCH = 2_150_000  # One cycle of the whole network.

LINE = """(
    boot UInt64, seq UInt64, order_id LowCardinality(String), content_id LowCardinality(String),
    type LowCardinality(String), start Int64, end Int64, screen_id LowCardinality(String), uuid {uuid}
)"""
DURABLE = "SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1"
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


def drain(client, reader):
    """Import the whole topic. Returns the plays of each order, from the summaries."""
    position = Position()
    end = reader.lag(position).end
    while (delivery := reader.take(position, end, max_bytes=2**31, max_lines=LINES_A_BATCH)).messages:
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
        position = delivery.position
    return dict(
        client.query("SELECT order_id, sum(airings) FROM order_windows FINAL GROUP BY order_id").result_rows
    )
