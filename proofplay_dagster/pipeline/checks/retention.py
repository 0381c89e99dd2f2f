"""Dropping raw uploads and staged lines that have been carried on and are old enough.

A TTL would not do: it cannot know that an importer has stood still for longer than it.
"""

from proofplay_dagster.days import DAY_MS
from proofplay_dagster.pipeline.checks import checksums
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

KEPT_DAYS = {"raw_uploads": 35, "staged_lines": 3}


def first_kept_ms(table: str, now_ms: int) -> int:
    """Whatever was received from this instant on is still in the table."""
    return (now_ms // DAY_MS - KEPT_DAYS[table]) * DAY_MS


def drop_expired(warehouse: Warehouse, now_ms: int) -> dict[str, int]:
    """Drop whole UTC days of receipt. Returns how many, by table."""
    dropped = {}
    # A clock that has jumped ahead is believed only once batches have been stored on three of its days.
    now_ms = min(now_ms, warehouse.value(SQL["believable_ms"], now_ms=now_ms))
    loaded = checksums.record_new(warehouse)  # While the stage still has the lines.
    with warehouse.exclusive_writer(batches.WRITER) as warehouse:
        for table in KEPT_DAYS:
            expired = warehouse.rows(
                SQL["expired"], table=table, loaded=loaded, first_kept=first_kept_ms(table, now_ms) // DAY_MS
            )
            for partition in expired:
                warehouse.execute(SQL["drop"], table=table, **partition)
            dropped[table] = len(expired)
    return dropped
