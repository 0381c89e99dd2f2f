"""`raw_uploads` to `staged_lines` and `set_aside_lines`: parsed, checked and deduplicated."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proofplay_dagster.days import DAY_MS, HOUR_MS
from proofplay_dagster.pipeline import batches, clocks, duplicates, parsing, raw, set_aside, spans
from proofplay_dagster.pipeline.duplicates import Fate
from proofplay_dagster.pipeline.lines import RENUMBERED, TYPES, Reason, column, timeline
from proofplay_dagster.pipeline.parsing import Parsed
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.warehouse.client import Warehouse

TABLES = ("staged_lines", "set_aside_lines", "line_spans", "clock_corrections")


def stage_waiting(warehouse: Warehouse, watch: Stopwatch) -> range:
    """Stage every stored batch that is not staged yet, in order. Returns their numbers."""
    with warehouse.writing(batches.WRITER) as warehouse:
        progress = batches.progress(warehouse)
        waiting = range(progress.staged + 1, progress.stored + 1)
        if waiting:
            batches.undo_unfinished(warehouse, TABLES, progress.staged)
        # Parsing needs nothing of earlier batches, so one core parses while the other stages.
        with ThreadPoolExecutor(1) as parser:
            upcoming = [parser.submit(_parse, warehouse, batch, watch) for batch in waiting[:1]]
            for batch in waiting:
                if batch + 1 in waiting:  # Queued now, so that the parser never waits for this thread.
                    upcoming.append(parser.submit(_parse, warehouse, batch + 1, watch))
                parsed = upcoming.pop(0).result()
                counts = stage(warehouse, batch, parsed, watch)
                # A crash above this row stages the batch again from nothing, so it never meets its own lines.
                warehouse.insert("staged_batches", pa.Table.from_pylist([{"batch": batch, **asdict(counts)}]))
        return waiting


def _parse(warehouse: Warehouse, batch: int, watch: Stopwatch) -> Parsed:
    with watch.timing("read"):
        uploads = raw.read(warehouse, batch)
    with watch.timing("parse"):
        return parsing.parse(uploads)


def stage(warehouse: Warehouse, batch: int, parsed: Parsed, watch: Stopwatch) -> batches.Counts:
    """Write a batch's rows. They count for nothing until the ledger has it."""
    with watch.timing("check"):
        clocks.store_findings(warehouse, batch, parsed)
        lines, held = clocks.settle(warehouse, batch, parsed, warehouse.home.settings.first_day)
        still_held = duplicates.uncounted(warehouse, batch, held, parsed)
        parsed.rejects.add(still_held, column(still_held, "hold"))
    lines, tally = new_lines(warehouse, batch, lines, parsed, watch)
    with watch.timing("insert"):
        if lines.num_rows:
            spans.store(warehouse, batch, lines, parsed.screens, parsed.source)
            store(warehouse, batch, lines, parsed)
        rejects = parsed.rejects.table()
        set_aside.store(warehouse, batch, parsed.uploads, rejects)
    return batches.Counts(
        received=parsed.received,
        accepted=tally[Fate.NEW],
        duplicates=tally[Fate.DUPLICATE] + tally[Fate.RENUMBERED] + len(held) - len(still_held),
        set_aside=rejects.num_rows,
    )


def new_lines(
    warehouse: Warehouse, batch: int, lines: pa.Table, parsed: Parsed, watch: Stopwatch
) -> tuple[pa.Table, list[int]]:
    """The lines to keep, in order of screen and start, and how many met each `Fate`."""
    with watch.timing("sort"):
        lines = _sorted(lines, timeline(column(lines, "screen"), column(lines, "start_ms")))
    with watch.timing("deduplicate"):
        fates = duplicates.fates(warehouse, batch, lines, parsed)
        conflicts = lines.filter(fates == Fate.CONFLICT.value)
        parsed.rejects.add(conflicts, np.full(conflicts.num_rows, Reason.CONFLICT, np.uint8))
        is_renumbered = fates == Fate.RENUMBERED.value
        types = np.where(is_renumbered, np.int8(TYPES.index(RENUMBERED)), column(lines, "type"))
        lines = lines.drop_columns("type").append_column("type", pa.array(types))
        kept = lines.filter((fates == Fate.NEW.value) | is_renumbered)
        return kept, np.bincount(fates, minlength=len(Fate)).tolist()


def store(warehouse: Warehouse, batch: int, lines: pa.Table, parsed: Parsed) -> None:
    # In the main tables' order, so that the engine never has to sort by text.
    lines = _sorted(lines, column(lines, "start_ms") // HOUR_MS)
    rows = _staged_rows(batch, lines, parsed)
    if not column(rows, "clock_offset_ms").any():  # Zero is its default, and a tenth of the bytes.
        rows = rows.drop_columns("clock_offset_ms")
    warehouse.insert("staged_lines", rows)


def _sorted(lines: pa.Table, key: NDArray[np.int64]) -> pa.Table:
    return lines if (key[1:] >= key[:-1]).all() else lines.take(np.argsort(key, kind="stable"))


def _staged_rows(batch: int, lines: pa.Table, parsed: Parsed) -> pa.Table:
    received, upload = column(parsed.uploads, "received_ms"), column(lines, "upload")
    return pa.table(
        {
            "batch": np.full(lines.num_rows, batch, np.uint32),
            "screen_id": pa.DictionaryArray.from_arrays(column(lines, "screen"), parsed.screens),
            "started_at": lines["start_ms"].cast(raw.INSTANT),
            **{name: lines[name] for name in ("boot", "seq", "order_id", "content_id", "duration_ms")},
            "type": pa.DictionaryArray.from_arrays(column(lines, "type"), list(TYPES)),
            "clock_offset_ms": pc.subtract(lines["start_ms"], lines["sent_ms"]),
            "uuid": lines["uuid"].cast(pa.uuid()),
            "source": pa.DictionaryArray.from_arrays(np.zeros(lines.num_rows, np.int8), [parsed.source]),
            "received_at": pa.array(received[upload], raw.INSTANT),
            "received_on": np.full(lines.num_rows, received.max() // DAY_MS, np.uint16),
        }
    )
