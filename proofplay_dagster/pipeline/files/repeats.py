"""Rows that an earlier import set aside, so that importing a file again sets nothing aside twice.

A row that would be set aside again for the same reason is skipped. One that may now be accepted, under a new
mapping for instance, is stored and replaces its earlier copy, just as a reprocessed line does.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.pipeline.files import intake
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.parsing import upload_text
from proofplay_dagster.pipeline.parsing.formats import row_numbers
from proofplay_dagster.pipeline.parsing.formats.options import READING
from proofplay_dagster.pipeline.parsing.lines import arrival, column
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

SKIPPED = "set_aside_before"


class Repeats:
    def __init__(self, warehouse: Warehouse, source: str) -> None:
        self.skipped = 0
        self._warehouse, self._source = warehouse, source
        self._last = batches.progress(warehouse).staged
        self._screens = set(self._query("screens")["screen_id"].to_pylist())
        self._replaced: dict[int, pa.Table] = {}  # By the place of a batch among those that `sift` gave.
        self._given = 0

    def sift(self, batch: intake.Batch) -> intake.Batch:
        """The batch without the rows to skip. Unless that leaves it empty, it must be stored."""
        suspects = [place for place, (_, upload) in enumerate(batch) if upload.screen_id in self._screens]
        if suspects:
            uploads = intake.table(batch, self._source)
            rows = pa.concat_tables(piece.lines() for piece in upload_text.pieces(uploads, suspects, []))
            rows = rows.append_column("screen_id", uploads["screen_id"].take(rows["upload"]))
            readings = upload_text.header(uploads, READING)
            options = pa.table(
                {"upload": pa.array(suspects, pa.uint32()), "reading": readings.take(suspects)}
            )
            repeated = self._query("repeated", rows=rows, options=options)
            kept = rows.filter(~np.isin(arrival(rows), arrival(repeated)))
            if kept.num_rows:
                self._replaced[self._given] = self._query("replaced", rows=kept)
            self.skipped += repeated.num_rows
            shortened, places = set(repeated["upload"].to_pylist()), column(kept, "upload")
            bounds = places.searchsorted(np.arange(len(batch) + 1))
            batch = [
                (
                    origin,
                    _with_rows(upload, kept[bounds[place] : bounds[place + 1]])
                    if place in shortened
                    else upload,
                )
                for place, (origin, upload) in enumerate(batch)
            ]
            batch = [(origin, upload) for origin, upload in batch if upload.newlines]
        self._given += bool(batch)
        return batch

    def replace_earlier_copies(self, stored: list[int]) -> None:
        """Call it with the numbers of the sifted batches. If a crash comes first, both copies stay listed."""
        for place, earlier in self._replaced.items():
            if earlier.num_rows:
                with self._warehouse.exclusive_writer(batches.WRITER) as writer:
                    writer.execute(SQL["replace"], tables={"earlier": earlier}, batch=stored[place])

    def _query(self, name: str, **tables: pa.Table) -> pa.Table:
        return self._warehouse.query(SQL[name], tables=tables, source=self._source, last=self._last)


def _with_rows(upload: Upload, rows: pa.Table) -> Upload:
    text = b"".join(rows["text"].to_pylist())
    headers = {**upload.headers, row_numbers.HEADER: ",".join(map(str, rows["line_number"].to_pylist()))}
    return replace(
        upload, body=text, gzipped=False, inflated_bytes=len(text), newlines=len(rows), headers=headers
    )
