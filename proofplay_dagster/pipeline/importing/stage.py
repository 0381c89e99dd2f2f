"""`raw_uploads` to `staged_lines` and `set_aside_lines`: parsed, checked and deduplicated."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from itertools import chain

import numpy as np
import pyarrow as pa

from proofplay_dagster.days import DAY_MS, HOUR_MS
from proofplay_dagster.pipeline.ahead import one_ahead
from proofplay_dagster.pipeline.importing import batches, clocks, duplicates, raw, set_aside, spans
from proofplay_dagster.pipeline.importing.duplicates import Fate
from proofplay_dagster.pipeline.parsing import parser
from proofplay_dagster.pipeline.parsing.lines import (
    RENUMBERED,
    TYPES,
    Reason,
    array,
    changes,
    column,
    in_order,
    steps,
    where,
)
from proofplay_dagster.pipeline.parsing.parser import Parsed
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.warehouse.client import Warehouse

TABLES = ("staged_lines", "set_aside_lines", "line_spans", "clock_corrections")


def staging(warehouse: Warehouse, watch: Stopwatch, arriving: Iterable[pa.Table]) -> Generator[int]:
    """Stage the stored batches that wait, then those `arriving` in `raw_uploads`. Yields their numbers."""
    with warehouse.exclusive_writer(batches.WRITER) as warehouse:
        progress = batches.progress(warehouse)
        first = progress.staged + 1

        def read(batch: int) -> pa.Table:
            with watch.timing("read"):
                return raw.read(warehouse, batch)

        def parse(uploads: pa.Table) -> Parsed:
            with watch.timing("parse"):
                return parser.parse(uploads)

        # Neither needs anything of earlier batches, so both go on while this thread stages.
        with (
            closing(one_ahead(chain(map(read, range(first, progress.stored + 1)), arriving))) as uploads,
            closing(one_ahead(map(parse, uploads))) as each_parsed,
        ):
            for batch, parsed in enumerate(each_parsed, first):
                if batch == first:
                    batches.undo_unfinished(warehouse, TABLES, progress.staged)
                counts = stage(warehouse, batch, parsed, watch)
                # A crash above this row stages the batch again from nothing, so it never meets its own lines.
                warehouse.insert("staged_batches", pa.Table.from_pylist([{"batch": batch, **asdict(counts)}]))
                yield batch


def stage(warehouse: Warehouse, batch: int, parsed: Parsed, watch: Stopwatch) -> batches.Counts:
    """Write a batch's rows. They count for nothing until the ledger has it."""
    with watch.timing("check"):
        ranges = clocks.ranges_of(parsed)
        clocks.store_findings(warehouse, batch, parsed, ranges)
        lines, held = clocks.settle(warehouse, batch, parsed, ranges, warehouse.home.settings.first_day)
        still_held = duplicates.uncounted(warehouse, batch, held, parsed)
        parsed.rejects.add(still_held, column(still_held, "hold"))
    lines, tally = new_lines(warehouse, batch, lines, parsed, watch)
    rejects = parsed.rejects.table()
    with watch.timing("insert"), ThreadPoolExecutor(2) as threads:
        writes = [threads.submit(set_aside.store, warehouse, batch, parsed.uploads, rejects)]
        if lines.num_rows:
            writes.append(threads.submit(spans.store, warehouse, batch, lines, parsed.screens, parsed.source))
            store(warehouse, batch, lines, parsed)
        for write in writes:
            write.result()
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
    with watch.timing("deduplicate"):
        lines = in_order(lines, "start_ms")  # As they are, unless a clock was corrected.
        fates = duplicates.fates(warehouse, batch, lines, parsed)
        conflicts = lines.filter(fates == Fate.CONFLICT.value)
        parsed.rejects.add(conflicts, np.full(conflicts.num_rows, Reason.CONFLICT, np.uint8))
        is_renumbered = fates == Fate.RENUMBERED.value
        types = np.where(is_renumbered, np.int8(TYPES.index(RENUMBERED)), column(lines, "type"))
        lines = lines.drop_columns("type").append_column("type", pa.array(types))
        kept = where(lines, (fates == Fate.NEW.value) | is_renumbered)
        return kept, np.bincount(fates, minlength=len(Fate)).tolist()


def store(warehouse: Warehouse, batch: int, lines: pa.Table, parsed: Parsed) -> None:
    """Stage lines that are in order of screen and start, which the main tables will want too."""
    screen, boot, seq, kind, upload = (
        column(lines, name) for name in ("screen", "boot", "seq", "type", "upload")
    )
    start, received = column(lines, "start_ms"), column(parsed.uploads, "received_ms")
    hour, offset = start // HOUR_MS, start - column(lines, "sent_ms")
    firsts = np.flatnonzero(changes(upload, hour, boot, kind, offset, steps(seq)))
    bounds = pa.array(np.append(firsts, lines.num_rows), pa.int32())
    of_each_line = {
        "starts_ms": pa.array((start - hour * HOUR_MS).astype(np.uint32)),
        "durations_ms": array(lines, "duration_ms"),
        "order_ids": array(lines, "order_id"),
        "content_ids": array(lines, "content_id"),
        "uuids": array(lines, "uuid").cast(pa.uuid()),
    }
    if "audience" in lines.column_names:
        of_each_line["audiences"] = array(lines, "audience")
    rows = {
        "batch": pa.repeat(batch, len(firsts)),
        "hour": hour[firsts],
        "screen_id": parsed.screens.take(screen[firsts]),
        "boot": boot[firsts],
        "first_seq": seq[firsts],
        "type": pa.array(TYPES).take(kind[firsts]),
        "clock_offset_ms": offset[firsts],
        "source": pa.repeat(parsed.source, len(firsts)),
        "received_at": pa.array(received[upload[firsts]], raw.INSTANT),
        "received_on": np.full(len(firsts), received.max() // DAY_MS, np.uint16),
        **{name: pa.ListArray.from_arrays(bounds, values) for name, values in of_each_line.items()},
    }
    warehouse.insert("staged_lines", pa.table(rows))
