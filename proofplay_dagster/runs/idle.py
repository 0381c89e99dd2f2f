"""Telling that `sync` has nothing to do, without the seconds that loading Dagster takes."""

from proofplay_dagster.broker.interface import Reader
from proofplay_dagster.catalog import terms
from proofplay_dagster.gaps import entries
from proofplay_dagster.pipeline.importing import batches, raw
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.pipeline.summaries.rollups import builds
from proofplay_dagster.warehouse.client import Warehouse


def is_idle(warehouse: Warehouse, reader: Reader) -> bool:
    """Whether the broker surely has nothing new, and every table has caught up with the last batch."""
    position = raw.position(warehouse)
    lag, progress = reader.lag(position), batches.progress(warehouse)
    is_read_to_its_end = (lag.end.topic_id, lag.end.next_offsets) == (
        position.topic_id,
        position.next_offsets,
    )
    if lag.uploads or not lag.is_exact or not is_read_to_its_end:
        return False
    rollups = builds.compare(warehouse, terms.BEGINNING, terms.FOREVER, terms.current_version(warehouse))
    return (
        progress.stored == progress.loaded == entries.load_watermark(warehouse).batch
        and not watermarks.stale_days(warehouse)
        and all(day.is_current for day in rollups)
    )
