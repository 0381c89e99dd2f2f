"""`staged_lines` to `plays` and `screen_events`."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from player_agent.protocol import AIRING_TYPES
from proofplay_dagster.pipeline import batches
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

TABLES = ("plays", "screen_events")


@dataclass(frozen=True)
class Loaded:
    batches: range
    plays: int
    events: int


def load_waiting(warehouse: Warehouse, watch: Stopwatch) -> Loaded:
    """Carry on every staged batch that is not in the main tables yet."""
    with warehouse.writing(batches.WRITER) as warehouse:
        progress = batches.progress(warehouse)
        waiting = range(progress.loaded + 1, progress.staged + 1)
        bounds: dict[str, Any] = {"first": waiting.start, "last": waiting.stop - 1}
        if waiting:
            batches.undo_unfinished(warehouse, TABLES, progress.loaded)
            with watch.timing("insert"), ThreadPoolExecutor(2) as threads:
                list(threads.map(partial(load, warehouse), waiting))
            # A crash above this line loads the batches again. Until it, no summary counts their lines.
            warehouse.execute(SQL["record"], zone=warehouse.zone.key, **bounds)
        return Loaded(waiting, **warehouse.row(SQL["loaded"], **bounds))


def load(warehouse: Warehouse, batch: int) -> None:
    """Copy from the stage those lines of a batch that the main tables lack."""
    for statement in ("load_plays", "load_events"):
        warehouse.execute(SQL[statement], airing_types=list(AIRING_TYPES), batch=batch)
