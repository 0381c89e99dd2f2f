"""The whole import: its three steps side by side, each a batch behind the one before it."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from proofplay_dagster import scanning
from proofplay_dagster.broker.interface import Reader
from proofplay_dagster.pipeline import batches, main_tables, raw, stage
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.warehouse.client import Warehouse


@dataclass(frozen=True)
class Watches:
    storing: Stopwatch = field(default_factory=Stopwatch)
    staging: Stopwatch = field(default_factory=Stopwatch)
    loading: Stopwatch = field(default_factory=Stopwatch)


class Imported(NamedTuple):
    stored: raw.Stored
    staged: range
    loaded: main_tables.Loaded


def import_waiting(warehouse: Warehouse, reader: Reader, watches: Watches) -> Imported:
    """Take what waits in the broker, and what any step has left, to the main tables."""
    with warehouse.writing(batches.WRITER) as warehouse, ThreadPoolExecutor(1) as meanwhile:
        meanwhile.submit(scanning.wake)
        before, stored = batches.progress(warehouse), raw.Stored()
        with closing(raw.draining(warehouse, reader, watches.storing, stored)) as arriving:
            if before.staged < before.stored:
                # One of those may be why the last run died. It must not keep uploads in the broker to expire.
                deque(arriving, maxlen=0)
            with closing(stage.staging(warehouse, watches.staging, arriving)) as staged:
                loaded = main_tables.load_waiting(warehouse, watches.loading, staged)
        return Imported(stored, range(before.staged + 1, loaded.batches.stop), loaded)
