"""A peer's tables: in Proofplay's own engine, with the same fsync, in a database of their own."""

from contextlib import contextmanager

from proofplay_dagster.warehouse.connect import open_warehouse

LINE = """(
    boot UInt64, seq UInt64, order_id LowCardinality(String), content_id LowCardinality(String),
    type LowCardinality(String), start Int64, end Int64, screen_id LowCardinality(String), uuid {uuid}
)"""
DURABLE = "SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1"


@contextmanager
def own_database():
    with open_warehouse() as warehouse:
        warehouse.execute("CREATE DATABASE peer")
        warehouse.client.database = "peer"
        try:
            yield warehouse
        finally:
            warehouse.execute("DROP DATABASE peer SYNC")  # Its merges must not slow the next contender.
