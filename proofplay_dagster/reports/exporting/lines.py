"""A period's accepted lines, as CSV or Parquet."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from proofplay_dagster import days
from proofplay_dagster.pipeline import voids
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.importing.raw import INSTANT
from proofplay_dagster.pipeline.parsing.lines import RENUMBERED
from proofplay_dagster.reports.exporting import chunks
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = voids.filled(statements(__file__), is_voided=voids.is_voided(voids.LOADED))

LINES_A_QUERY = 1_000_000  # Or an hour's, if that is more.

SCHEMA = pa.schema(
    {
        "screen_id": pa.string(),
        "boot": pa.uint64(),
        "seq": pa.uint64(),
        "type": pa.string(),
        "order_id": pa.string(),
        "content_id": pa.string(),
        "start": INSTANT,
        "end": INSTANT,
        "duration_ms": pa.uint32(),
        "clock_offset_ms": pa.int64(),
        "uuid": pa.string(),
        "source": pa.string(),
        "received_at": INSTANT,
        "batch": pa.uint32(),
        "audience": pa.decimal128(18, 6),
    }
)


def read(warehouse: Warehouse, first: date, last: date, events: bool) -> Iterator[pa.RecordBatch]:
    """The lines that were loaded when the export began, in order of hour, screen and start."""
    loaded = batches.progress(warehouse).loaded
    period = days.bounds(first, last, warehouse.zone)
    hours = warehouse.rows(SQL["hours"], **period)
    for chunk in chunks.split(((row["hour"], row["lines"]) for row in hours), LINES_A_QUERY):
        for block in warehouse.stream(
            SQL["lines"],
            first_hour=chunk.first,
            last_hour=chunk.last,
            loaded=loaded,
            events=events,
            renumbered=RENUMBERED,
            **period,
        ):
            yield block.cast(SCHEMA)


def write_parquet(blocks: Iterable[pa.RecordBatch], file: IO[bytes]) -> int:
    """Returns how many lines it wrote."""
    lines = 0
    with parquet.ParquetWriter(file, SCHEMA, compression="zstd") as writer:
        for block in blocks:
            writer.write_batch(block)
            lines += block.num_rows
    return lines


def write_csv(blocks: Iterable[pa.RecordBatch], file: IO[bytes], cell: Callable[[str], str]) -> int:
    """Returns how many lines it wrote. `cell` makes an id safe for a spreadsheet."""
    file.write(f"{','.join(SCHEMA.names)}\n".encode())
    lines = 0
    for block in blocks:
        columns = {name: block[name] for name in SCHEMA.names}
        for name in ("screen_id", "order_id", "content_id"):
            ids = block[name].dictionary_encode()
            columns[name] = pa.array(map(cell, ids.dictionary.to_pylist()), pa.string()).take(ids.indices)
        for name in ("start", "end", "received_at"):
            in_utc = block[name].cast(pa.timestamp("ms")).cast(pa.string())
            columns[name] = pc.binary_join_element_wise(pc.binary_replace_slice(in_utc, 10, 11, "T"), "Z", "")
        csv.write_csv(pa.table(columns), file, csv.WriteOptions(include_header=False))
        lines += block.num_rows
    return lines
