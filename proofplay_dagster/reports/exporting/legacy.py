"""Complete plays as legacy files, for the old system's loader. Each run takes up where the last one ended."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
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

SQL = statements(__file__)

_IS_VOIDED, _WAS_VOIDED = voids.is_voided("{loaded:UInt32}"), voids.is_voided("{reached:UInt32}")
_IS_NEW = Template(SQL["is_new"]).substitute(in_period=SQL["in_period"], is_voided=_IS_VOIDED)
_IS_CORRECTED = Template(SQL["is_corrected"]).substitute(in_period=SQL["in_period"])
_IS_REINSTATED = f"{_IS_CORRECTED} AND {voids.covered_by(SQL['lifted_voids'])} AND NOT {_IS_VOIDED}"
_IS_NEWLY_VOIDED = f"{_IS_CORRECTED} AND {_IS_VOIDED} AND NOT {_WAS_VOIDED}"

MIN_FILE_LINES = 100_000
MAX_FILE_LINES = 500_000
LINES_A_SORT = 1_000_000  # And up to one batch more.

WATERMARK = ".proofplay-export.json"


@dataclass(frozen=True)
class Exported:
    files: dict[Path, int]  # With the lines of each.
    waiting: int = 0  # Too few for a file.
    voided: int = 0  # Written by earlier runs, and voided since.


@dataclass(frozen=True)
class _Corrections:
    """What the corrections since the last run did to the batches that the folder has had."""

    batch: int = 0  # The last correction's. No play has it, so it can name files of its own.
    voided: int = 0
    reinstated: int = 0  # By the withdrawal of a void.
    values: dict[str, Any] = field(default_factory=dict)  # For `_IS_REINSTATED`.


def export(
    warehouse: Warehouse, folder: Path, first: date | None, last: date | None, flush: bool
) -> Exported:
    """Write the plays that `folder` has not had. They are followed by batch, so a late one is not missed."""
    first, last = first or BEGINNING, last or FOREVER
    folder.mkdir(parents=True, exist_ok=True)
    with warehouse.exclusive_writer("export") as warehouse:
        followed = {"from": first.isoformat(), "to": last.isoformat()}
        loaded = batches.progress(warehouse).loaded
        reached, restores = _resume(warehouse, folder, followed)
        values = {"loaded": loaded, **days.bounds(first, last, warehouse.zone)}
        planned = _plan(warehouse, {"first_batch": reached + 1, "last_batch": loaded, **values})
        corrected = _corrections(warehouse, first, last, reached, loaded)
        is_due = flush or corrected.voided or corrected.reinstated
        if not is_due and (waiting := sum(chunk.lines for chunk in planned)) < MIN_FILE_LINES:
            return Exported({}, waiting)

        files, suffix = {}, f"-r{restores}" if restores else ""

        def write(chunk: chunks.Chunk, condition: str, values: dict[str, Any]) -> None:
            for number, rows in enumerate(_rows_by_file(warehouse, chunk.lines, condition, values), 1):
                # A name stands for one set of lines, so a loader may keep track by name.
                path = folder / f"plays-{chunk.first:010}-{chunk.last:010}-{number:03}{suffix}.log"
                text = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")[0]
                write_durably(path, text.as_buffer().to_pybytes() + b"\n")
                path.chmod(folder.stat().st_mode & 0o666)  # The loader may be another user.
                files[path] = len(rows)

        def advance(batch: int) -> None:
            """A crash before this writes the same plays again, which IGNORE drops. It cannot skip them."""
            loaded_ms = warehouse.value(SQL["loaded_ms"], batch=batch)
            watermark = {**followed, "batch": batch, "loaded_ms": loaded_ms, "restores": restores}
            write_durably(folder / WATERMARK, json.dumps(watermark).encode())

        if corrected.reinstated:
            chunk = chunks.Chunk(corrected.batch, corrected.batch, corrected.reinstated)
            write(chunk, _IS_REINSTATED, corrected.values)
        for chunk in planned:
            write(chunk, _IS_NEW, {"first_batch": chunk.first, "last_batch": chunk.last, **values})
            advance(chunk.last)
        if planned or corrected.batch:
            advance(loaded)
        return Exported(files, voided=corrected.voided)


def _plan(warehouse: Warehouse, values: dict[str, Any]) -> list[chunks.Chunk]:
    """The new batches, in ranges that can be sorted at once. A small last one joins the one before it."""
    new = warehouse.rows(Template(SQL["batches"]).substitute(is_new=_IS_NEW), **values)
    planned = chunks.split(((row["batch"], row["lines"]) for row in new), LINES_A_SORT)
    if len(planned) > 1 and planned[-1].lines < MIN_FILE_LINES:
        rest = planned.pop()
        planned[-1] = chunks.Chunk(planned[-1].first, rest.last, planned[-1].lines + rest.lines)
    return planned


def _corrections(warehouse: Warehouse, first: date, last: date, reached: int, loaded: int) -> _Corrections:
    touched = warehouse.row(SQL["corrected_days"], reached=reached, loaded=loaded)
    if not touched["days"]:
        return _Corrections()
    period = days.bounds(max(first, touched["first"]), min(last, touched["last"]), warehouse.zone)
    values: dict[str, Any] = {"reached": reached, "loaded": loaded, **period}
    voided, reinstated = (
        warehouse.value(Template(SQL["count"]).substitute(chosen=condition), **values)
        for condition in (_IS_NEWLY_VOIDED, _IS_REINSTATED)
    )
    return _Corrections(touched["last_batch"], voided, reinstated, values)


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


def _rows_by_file(
    warehouse: Warehouse, lines: int, condition: str, values: dict[str, Any]
) -> Iterator[pa.Array]:
    """The rows of as few files as will hold them, all of much the same size."""
    screen_zones = Ties(warehouse).screen_zones()
    zones = pa.table(
        {
            "screen_id": pa.array(screen_zones, pa.string()),
            "timezone": pa.array(screen_zones.values(), pa.string()),
        }
    )
    size = ceil(lines / ceil(lines / MAX_FILE_LINES))
    waiting = pa.chunked_array([], pa.string())
    sql = Template(SQL["rows"]).substitute(chosen=condition)
    for block in warehouse.stream(sql, tables={"zones": zones}, zone=warehouse.zone.key, **values):
        waiting = pa.chunked_array([*waiting.chunks, block["row"]])
        while len(waiting) >= size:
            yield waiting[:size].combine_chunks()
            waiting = waiting[size:]
    if len(waiting):
        yield waiting.combine_chunks()
