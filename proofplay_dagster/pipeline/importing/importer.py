"""The whole import: its three steps side by side, each a batch behind the one before it."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from proofplay_dagster.broker.interface import Reader
from proofplay_dagster.pipeline.importing import batches, main_tables, raw, stage
from proofplay_dagster.pipeline.parsing import scanning
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.warehouse.client import Warehouse


@dataclass(frozen=True)
class StepTimers:
    storing: Stopwatch = field(default_factory=Stopwatch)
    staging: Stopwatch = field(default_factory=Stopwatch)
    loading: Stopwatch = field(default_factory=Stopwatch)


class Imported(NamedTuple):
    stored: raw.Drained
    staged: range
    loaded: main_tables.Loaded


def import_waiting(warehouse: Warehouse, reader: Reader, watches: StepTimers) -> Imported:
    """Take what waits in the broker, and what any step has left, to the main tables."""
    with warehouse.exclusive_writer(batches.WRITER) as warehouse, ThreadPoolExecutor(1) as meanwhile:
        meanwhile.submit(scanning.wake)
        before, stored = batches.progress(warehouse), raw.Drained()
        with closing(raw.draining(warehouse, reader, watches.storing, stored)) as arriving:
            if before.staged < before.stored:
                # One of those may kill this run, so first store the uploads that could expire in the broker.
                deque(arriving, maxlen=0)
            loaded = _stage_and_load(warehouse, watches, arriving)
        return Imported(stored, range(before.staged + 1, loaded.batches.stop), loaded)


def import_stored(warehouse: Warehouse, more: Iterable[pa.Table] = ()) -> range:
    """Take what is in `raw_uploads` to the main tables, and then `more` batches. Returns their numbers."""
    with warehouse.exclusive_writer(batches.WRITER) as warehouse:

        def store(uploads: pa.Table) -> pa.Table:
            raw.store_table(warehouse, uploads)
            return uploads

        first = batches.progress(warehouse).stored + 1
        return range(first, _stage_and_load(warehouse, StepTimers(), map(store, more)).batches.stop)


def _stage_and_load(
    warehouse: Warehouse, watches: StepTimers, arriving: Iterable[pa.Table]
) -> main_tables.Loaded:
    with closing(stage.staging(warehouse, watches.staging, arriving)) as staged:
        return main_tables.load_waiting(warehouse, watches.loading, staged)
