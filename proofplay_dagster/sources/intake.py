"""Taking in uploads that did not come through the broker. From `raw_uploads` on, they fare like any other."""

from collections.abc import Iterable, Iterator

from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.pipeline import raw
from proofplay_dagster.warehouse.client import Warehouse

Uploads = Iterable[tuple[str, Upload]]  # Each after its origin.


def store(warehouse: Warehouse, uploads: Uploads, source: str) -> list[int]:
    """Store uploads in batches. Returns the batches' numbers."""
    return [
        raw.store(warehouse, [each for _, each in batch], [origin for origin, _ in batch], source)
        for batch in in_batches(uploads)
    ]


def in_batches(uploads: Uploads) -> Iterator[list[tuple[str, Upload]]]:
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
