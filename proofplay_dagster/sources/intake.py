"""Taking in uploads that did not come through the broker. From `raw_uploads` on, they fare like any other."""

from collections.abc import Iterable

from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.pipeline import raw
from proofplay_dagster.warehouse.client import Warehouse


def store(warehouse: Warehouse, uploads: Iterable[tuple[str, Upload]], source: str) -> list[int]:
    """Store (origin, upload) pairs in batches of the usual size. Returns the batches' numbers."""
    stored: list[int] = []
    waiting: list[tuple[str, Upload]] = []

    def close_batch() -> None:
        stored.append(
            raw.store(warehouse, [each for _, each in waiting], [origin for origin, _ in waiting], source)
        )
        waiting.clear()

    lines = size = 0
    for origin, upload in uploads:
        waiting.append((origin, upload))
        lines, size = lines + upload.newlines, size + upload.inflated_bytes
        if lines >= raw.MAX_BATCH_LINES or size >= raw.MAX_BATCH_BYTES:
            close_batch()
            lines = size = 0
    if waiting:
        close_batch()
    return stored
