"""What ClickHouse does with no importer: a bare insert of the same text, and one of finished rows.

The text is on disk, already inflated. Neither keeps raw uploads, checks a line or makes a summary, and
duplicates stay until a merge meets them.
"""

from harness import Clock

from peers.scratch import DURABLE, LINE, own_database

PLAYS = f"""
    CREATE TABLE plays {LINE.format(uuid="UUID")} ENGINE = ReplacingMergeTree
    ORDER BY (intDiv(start, 3600000), screen_id, start, boot, seq) {DURABLE}
"""
ONE_BLOCK = """
    INSERT INTO parsed
    SELECT boot, seq, order_id, content_id, type, toUnixTimestamp64Milli(started_at) AS start,
        start + duration_ms, screen_id, uuid
    FROM {database:Identifier}.plays WHERE batch = {batch:UInt32} ORDER BY hour, screen_id, started_at
    SETTINGS max_threads = 1, min_insert_block_size_rows = 2000000
"""
PLAYS_BY_ORDER = "SELECT order_id, count() FROM plays FINAL GROUP BY order_id"


def text_insert(path):
    """It reads ids as plain text, which is quicker than straight into `LowCardinality`."""
    columns = LINE.format(uuid="UUID").strip("()").replace("LowCardinality(String)", "String")
    with own_database() as warehouse:
        return timed_insert(
            warehouse,
            "SELECT * FROM file({path:String}, CSV, {columns:String})",
            {"format_csv_delimiter": ";", "input_format_csv_detect_header": 0},
            path=str(path),
            columns=columns,
        )


def ceiling():
    """Proofplay's own plays, already parsed, distinct and sorted, from the engine's memory."""
    with own_database() as warehouse:
        warehouse.execute(f"CREATE TABLE parsed {LINE.format(uuid='UUID')} ENGINE = Memory")
        for row in warehouse.rows(f"SELECT batch FROM {warehouse.database}.loaded_batches"):
            warehouse.execute(ONE_BLOCK, database=warehouse.database, **row)
        settings = {"optimize_on_insert": 0, "min_insert_block_size_rows": 500_000}
        return timed_insert(warehouse, "SELECT * FROM parsed", settings)


def timed_insert(warehouse, rows, settings, **values):
    warehouse.execute(PLAYS)
    clock = Clock()
    warehouse.execute(f"INSERT INTO plays {rows}", settings={"max_insert_threads": 2, **settings}, **values)
    return clock.spent(), dict(map(dict.values, warehouse.rows(PLAYS_BY_ORDER)))
