"""Complete plays as legacy files, for the old system's loader. Each run takes up where the last one ended."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from math import ceil
from pathlib import Path
from string import Template
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import write_durably
from proofplay_dagster.pipeline import voids
from proofplay_dagster.pipeline.files.ties import Ties
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.reports.exporting import chunks
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

_SQL = voids.filled(statements(__file__), is_voided=voids.is_voided(voids.LOADED))
SQL = {name: Template(sql).substitute(complete=_SQL["complete"]) for name, sql in _SQL.items()}

MIN_FILE_LINES = 100_000
MAX_FILE_LINES = 500_000
LINES_A_SORT = 1_000_000  # And up to one batch more.

WATERMARK = ".proofplay-export.json"


@dataclass(frozen=True)
class Exported:
    files: dict[Path, int]  # With the lines of each.
    waiting: int  # Too few for a file.


def export(
    warehouse: Warehouse, folder: Path, first: date | None, last: date | None, flush: bool
) -> Exported:
    """Write the plays that `folder` has not had. They are followed by batch, so a late one is not missed."""
    first, last = first or BEGINNING, last or FOREVER
    folder.mkdir(parents=True, exist_ok=True)
    with warehouse.exclusive_writer("export") as warehouse:
        followed = {"from": first.isoformat(), "to": last.isoformat()}
        loaded = batches.progress(warehouse).loaded
        period = days.bounds(first, last, warehouse.zone)
        reached, restores = _resume(warehouse, folder, followed)
        new = warehouse.rows(SQL["batches"], first_batch=reached + 1, last_batch=loaded, **period)
        planned = chunks.split(((row["batch"], row["lines"]) for row in new), LINES_A_SORT)
        if planned and planned[-1].lines < MIN_FILE_LINES:
            if len(planned) > 1:
                rest = planned.pop()
                planned[-1] = chunks.Chunk(planned[-1].first, rest.last, planned[-1].lines + rest.lines)
            elif not flush:
                return Exported({}, planned[0].lines)

        files, suffix = {}, f"-r{restores}" if restores else ""
        for chunk in planned:
            for number, rows in enumerate(_files(warehouse, chunk, period), 1):
                # A name stands for one set of lines, so a loader may keep track by name.
                path = folder / f"plays-{chunk.first:010}-{chunk.last:010}-{number:03}{suffix}.log"
                text = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")[0]
                write_durably(path, text.as_buffer().to_pybytes() + b"\n")
                path.chmod(folder.stat().st_mode & 0o666)  # The loader may be another user.
                files[path] = len(rows)
            loaded_ms = warehouse.value(SQL["loaded_ms"], batch=chunk.last)
            watermark = {**followed, "batch": chunk.last, "loaded_ms": loaded_ms, "restores": restores}
            # A crash above this line writes these plays again, which IGNORE drops. It cannot skip them.
            write_durably(folder / WATERMARK, json.dumps(watermark).encode())
        return Exported(files, 0)


def _resume(warehouse: Warehouse, folder: Path, period: dict[str, str]) -> tuple[int, int]:
    """The last batch that the folder has had, and how many restores it has seen.

    A restored warehouse gives the numbers after its backup to other batches. Those were loaded later than
    the watermark says, so the folder goes back to the last batch that it knows.
    """
    path = folder / WATERMARK
    if not path.exists():
        return 0, 0
    try:
        watermark: Any = {"loaded_ms": path.stat().st_mtime * 1000, "restores": 0}  # 0.1.0 wrote neither.
        watermark |= json.loads(path.read_bytes())
        batch, loaded_ms, restores = (int(watermark[name]) for name in ("batch", "loaded_ms", "restores"))
        followed = {name: watermark[name] for name in period}
    except (ValueError, KeyError, TypeError):
        raise ProofplayError(f"{path} is damaged. Delete it to export everything again.") from None
    if followed != period:
        raise ProofplayError(
            f"{folder} follows the days from {followed['from']} to {followed['to']}. "
            "Give other days a folder of their own."
        )
    reached = warehouse.value(SQL["last_known_batch"], batch=batch, loaded_ms=loaded_ms)
    return reached, restores + (reached < batch)


def _files(warehouse: Warehouse, chunk: chunks.Chunk, period: dict[str, Any]) -> Iterator[pa.Array]:
    """The rows of as few files as will hold them, all of much the same size."""
    screen_zones = Ties(warehouse).screen_zones()
    zones = pa.table(
        {
            "screen_id": pa.array(screen_zones, pa.string()),
            "timezone": pa.array(screen_zones.values(), pa.string()),
        }
    )
    size = ceil(chunk.lines / ceil(chunk.lines / MAX_FILE_LINES))
    waiting = pa.chunked_array([], pa.string())
    for block in warehouse.stream(
        SQL["rows"],
        tables={"zones": zones},
        zone=warehouse.zone.key,
        first_batch=chunk.first,
        last_batch=chunk.last,
        **period,
    ):
        waiting = pa.chunked_array([*waiting.chunks, block["row"]])
        while len(waiting) >= size:
            yield waiting[:size].combine_chunks()
            waiting = waiting[size:]
    if len(waiting):
        yield waiting.combine_chunks()
