"""Taking in uploads that did not come through the broker. From `raw_uploads` on, they are like any other."""

import time
from collections.abc import Iterable, Iterator

import pyarrow as pa

from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.pipeline.importing import importer, raw
from proofplay_dagster.warehouse.client import Warehouse

Uploads = Iterable[tuple[str, Upload]]  # Each with the name of its file first.
Batch = list[tuple[str, Upload]]

TURN_SECONDS = 15.0  # Release the import lock this often, so that live uploads are not held up.


def store(warehouse: Warehouse, each_batch: Iterable[Batch], source: str) -> list[int]:
    """Take batches as far as `raw_uploads`, for the next import. Returns their numbers."""
    return [raw.store(warehouse, *_unzipped(batch), source) for batch in each_batch]


def carry(warehouse: Warehouse, each_batch: Iterable[Batch], source: str) -> list[int]:
    """Take batches to the main tables while the next are being read. Returns their numbers."""
    left, is_over = iter(each_batch), False
    numbers: list[int] = []

    def next_batches() -> Iterator[pa.Table]:
        nonlocal is_over
        end = time.monotonic() + TURN_SECONDS
        for batch in left:
            yield table(batch, source)
            if time.monotonic() >= end:
                return
        is_over = True

    while not is_over:
        numbers += importer.import_stored(warehouse, next_batches())
    return numbers


def table(batch: Batch, source: str) -> pa.Table:
    """The batch as `raw_uploads` would give it back."""
    return raw.table(*_unzipped(batch), source)


def _unzipped(batch: Batch) -> tuple[list[Upload], list[str]]:
    return [upload for _, upload in batch], [origin for origin, _ in batch]


def in_batches(uploads: Uploads) -> Iterator[Batch]:
    """Within the limits of a batch, give or take one upload."""
    waiting = []
    lines = size = 0
    for origin, upload in uploads:
        waiting.append((origin, upload))
        lines, size = lines + upload.newlines, size + upload.inflated_bytes
        if lines >= raw.MAX_BATCH_LINES or size >= raw.MAX_BATCH_BYTES:
            yield waiting
            waiting, lines, size = [], 0, 0
    if waiting:
        yield waiting
