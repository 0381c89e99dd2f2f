"""Writing the lines behind an invoice, as its close saw them.

An invoice is what is due for the whole flight less what was invoiced before, so its lines are all of the
order's airings to the month's end. The same invoice gives the same content, whenever it is asked for.
"""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.billing import recount
from proofplay_dagster.billing.evidence import envelope, keys, stated_terms
from proofplay_dagster.billing.evidence.records import AnyHeader, FirstHeader, Tally
from proofplay_dagster.billing.months import Month
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline import verdicts
from proofplay_dagster.pipeline.ahead import one_ahead
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)


@dataclass(frozen=True)
class Written:
    header: AnyHeader
    lines: int


def save(warehouse: Warehouse, month: Month, order_id: str, path: Path) -> Written:
    """Write the file whole or not at all."""
    if path.exists() and not path.is_file():
        raise ProofplayError(f"{path} is not a file. Name one, such as evidence.jsonl.gz.")
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".evidence-") as folder:
            with (draft := Path(folder, "draft")).open("wb") as file:
                written = write(warehouse, month, order_id, file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise ProofplayError(f"{path} cannot be written: {error.strerror}.") from error
    return written


def write(warehouse: Warehouse, month: Month, order_id: str, out: BinaryIO) -> Written:
    """Stream the evidence out. Lines that do not give the invoice are never signed."""
    body = _Body(warehouse, stated_terms.header(warehouse, month, order_id))
    with closing(one_ahead(iter(body))) as lines:
        envelope.seal(lines, keys.signing_key(warehouse.home), out)
    return Written(body.header, body.lines)


class _Body:
    """The lines of the file, which are added up as they are written."""

    def __init__(self, warehouse: Warehouse, header: AnyHeader) -> None:
        self.header, self.lines = header, 0
        self._warehouse, self._tally, self._order_id = warehouse, Tally(), header.invoice.order_id
        # The first format gives even a tolerated overlap, so it needs all of its screens' airings.
        self._all_overlaps = isinstance(header, FirstHeader)
        stored = Template(SQL["needed_airings"]).substitute(stored=verdicts.STORED_AIRINGS)
        self._sql = Template(SQL["lines"]).substitute(
            judged=recount.judged(header.rules, stored),
            columns=", ".join("toString(boot)" if name == "boot" else name for name in header.columns),
        )

    def __iter__(self) -> Iterator[bytes]:
        invoice = self.header.invoice
        yield self.header.line()
        through = Month.parse(invoice.month).last_day
        for row in self._warehouse.rows(SQL["days"], order_id=self._order_id, through=through):
            yield from self._day(row["day"])
        if causes := self._tally.differences(self.header):
            raise ProofplayError(
                f"Invoice {invoice.number} does not match the lines in the warehouse: {'; '.join(causes)}. "
                f"Nothing was signed. See `proofplay reconcile` and `invoice check {invoice.month}`."
            )

    def _day(self, day: date) -> Iterator[bytes]:
        values: dict[str, Any] = {"order_id": self._order_id, "day": day, "batch": self.header.batch}
        bounds = days.bounds(day, day, self._warehouse.zone)
        screens = self._warehouse.query(SQL["screens"], all_overlaps=self._all_overlaps, **values, **bounds)
        opening, screen_lines = stated_terms.lines_of_day(
            self._warehouse, self.header, day, screens["screen_id"].combine_chunks()
        )
        for block in self._blocks(day, screens):
            runs = pc.run_end_encode(block["screen"])
            _, offsets, text = block["text"].buffers()
            edges = np.frombuffer(offsets, np.int32)[[0, *runs.run_ends.to_pylist()]].tolist()
            pieces = [opening]
            for n, screen_id in enumerate(runs.values.to_pylist()):  # A screen may go on in the next block.
                pieces += [screen_lines.pop(screen_id, b""), text[edges[n] : edges[n + 1]]]
            yield b"".join(pieces)
            opening = b""
            self._count(day, block)

    def _blocks(self, day: date, screens: pa.Table) -> Iterator[pa.RecordBatch]:
        warehouse, header = self._warehouse, self.header
        crowded = screens.filter(pc.field("may_overlap")).select(["screen_id"])
        for arguments in recount.queries(
            warehouse, day, header.batch, header.catalog_version, screens, [self._order_id], header.rules
        ):
            arguments["tables"]["crowded_screens"] = crowded
            arguments.update(
                reasons=[*verdicts.REASONS], order_id=self._order_id, all_overlaps=self._all_overlaps
            )
            yield from (block for block in warehouse.stream(self._sql, **arguments) if block.num_rows)

    def _count(self, day: date, block: pa.RecordBatch) -> None:
        self.lines += len(block)
        billable = pa.table(block.select(["billable", "item", "audience"])).filter(pc.field("billable"))
        for row in billable.group_by("item").aggregate([([], "count_all"), ("audience", "sum")]).to_pylist():
            self._tally.add(row["item"], day, row["count_all"], row["audience_sum"])
