"""Dropping raw uploads and staged lines that have been carried on and are old enough.

A TTL would not do: it cannot know that an importer has stood still for longer than it.
"""

import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

from proofplay_dagster.days import DAY_MS
from proofplay_dagster.pipeline import batches
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

KEPT_DAYS = {"raw_uploads": 35, "staged_lines": 3}


def first_kept_ms(table: str, now_ms: int) -> int:
    """Whatever was received from this instant on is still in the table."""
    return (now_ms // DAY_MS - KEPT_DAYS[table]) * DAY_MS


def drop_expired(warehouse: Warehouse, now_ms: int) -> dict[str, int]:
    """Drop whole UTC days of receipt. Returns how many, by table."""
    dropped = {}
    with warehouse.writing(batches.WRITER) as warehouse:
        loaded = batches.progress(warehouse).loaded
        for table in KEPT_DAYS:
            expired = warehouse.rows(
                SQL["expired"], table=table, loaded=loaded, first_kept=first_kept_ms(table, now_ms) // DAY_MS
            )
            for partition in expired:
                warehouse.execute(SQL["drop"], table=table, **partition)
            dropped[table] = len(expired)
    return dropped


def drop_expired_files(shelf: Path, now_ms: int) -> int:
    """Delete imported files along with their raw uploads. `shelf` has a folder for each day."""
    first_kept = datetime.fromtimestamp(first_kept_ms("raw_uploads", now_ms) / 1000, UTC).date().isoformat()
    expired = [
        folder
        for folder in shelf.glob("*/")
        if re.fullmatch(r"\d{4}-\d\d-\d\d", folder.name)
        and folder.name < first_kept
        and not folder.is_symlink()
    ]
    for folder in expired:
        shutil.rmtree(folder)
    return len(expired)
