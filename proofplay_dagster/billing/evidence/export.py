"""Writing the lines behind an invoice, as its close saw them.

An invoice is what is due for the whole flight less what was charged before, so its lines are all of the
order's airings to the month's end. The same invoice gives the same file, whenever it is asked for.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster.billing import closes, credits, issued, pricing, recount
from proofplay_dagster.billing.evidence import envelope, keys
from proofplay_dagster.billing.evidence.records import COLUMNS, FirstTerms, Header, ScreenDay, Tally
from proofplay_dagster.billing.months import Month
from proofplay_dagster.catalog import terms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline import verdicts
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_LINES = Template(SQL["lines"]).substitute(
    judged=recount.judged(verdicts.FIRST_RULES),
    columns=", ".join("toString(boot)" if name == "boot" else name for name in COLUMNS),
)


@dataclass(frozen=True)
class Written:
    header: Header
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
    body = _Body(warehouse, _header(warehouse, month, order_id))
    envelope.seal(body, keys.signing_key(warehouse.home), out)
    return Written(body.header, body.lines)


def _header(warehouse: Warehouse, month: Month, order_id: str) -> Header:
    close, invoice = closes.require(warehouse, month), issued.invoice(warehouse, month, order_id)
    periods = terms.order_periods(warehouse, close.catalog_version)[order_id]
    in_force = [own for own in periods if own.first_day <= month.last_day] or periods[:1]
    return Header(
        format="proofplay-evidence-1",
        invoice=invoice,
        timezone=warehouse.zone.key,
        closed_at=close.closed_at,
        batch=close.batch,
        catalog_version=close.catalog_version,
        terms=[
            FirstTerms(
                **{n: getattr(own, n) for n in FirstTerms.model_fields}
                | {"price": pricing.plain(own.price, 2)}
            )
            for own in in_force
        ],
        charged=issued.invoiced(warehouse, month).get(order_id, []),
        credits=credits.of_month(warehouse, month).get(order_id, []),
        columns=list(COLUMNS),
    )


class _Body:
    def __init__(self, warehouse: Warehouse, header: Header) -> None:
        self.header, self.lines = header, 0
        self._warehouse, self._tally = warehouse, Tally()
        self._order_id = header.invoice.order_id

    def __iter__(self) -> Iterator[bytes]:
        invoice = self.header.invoice
        yield self.header.line()
        through = Month.parse(invoice.month).last_day
        for row in self._warehouse.rows(SQL["days"], order_id=self._order_id, through=through):
            yield from self._day(row["day"])
        if causes := self.header.differences(self._tally.deliveries()):
            raise ProofplayError(
                f"Invoice {invoice.number} does not match the lines in the warehouse: {'; '.join(causes)}. "
                f"Nothing was signed. See `proofplay reconcile` and `invoice check {invoice.month}`."
            )

    def _day(self, day: date) -> Iterator[bytes]:
        warehouse, batch, version = self._warehouse, self.header.batch, self.header.catalog_version
        aired = warehouse.query(SQL["screens"], order_id=self._order_id, day=day)
        day_terms = terms.for_day(warehouse, day, version)
        day_terms = replace(
            day_terms, bookings=day_terms.bookings.filter(pc.field("order_id") == self._order_id)
        )
        audiences = warehouse.query(SQL["audiences"], day=day, version=version)
        screens = _screen_days(day, aired["screen_id"].combine_chunks(), day_terms, audiences)

        previous = None
        of = recount.screens(warehouse, day, batch, aired)
        for arguments in recount.queries(
            warehouse, day, batch, version, of, [self._order_id], verdicts.FIRST_RULES
        ):
            for block in warehouse.stream(_LINES, reasons=list(verdicts.REASONS), **arguments):
                runs = pc.run_end_encode(block["screen"])
                edges = [0, *runs.run_ends.to_pylist()]
                billable = block["billable"].to_numpy()
                _, offsets, text = block["text"].buffers()
                bounds = np.frombuffer(offsets, np.int32)[edges].tolist()
                for n, screen_id in enumerate(runs.values.to_pylist()):
                    if screen_id != previous:
                        yield screens[previous := screen_id].line()
                    yield text[bounds[n] : bounds[n + 1]].to_pybytes()
                    self._tally.add(screens[screen_id], int(billable[edges[n] : edges[n + 1]].sum()))
                self.lines += len(block)


def _screen_days(
    day: date, ids: pa.Array, day_terms: terms.DayTerms, audiences: pa.Table
) -> dict[str, ScreenDay]:
    theirs = pc.field("screen_id").isin(ids)
    hours = {
        row["screen_id"]: list(zip(row["opens_ms"], row["closes_ms"], strict=True))
        for row in day_terms.screens.filter(theirs).to_pylist()
    }
    audience = {
        row["screen_id"]: pricing.plain(row["audience"]) for row in audiences.filter(theirs).to_pylist()
    }
    booked = set(day_terms.bookings["screen_id"].to_pylist())
    return {
        screen_id: ScreenDay(
            day=day,
            screen_id=screen_id,
            listed=screen_id in hours,
            booked=screen_id in booked,
            audience=audience.get(screen_id, Decimal(0)),
            open_ms=hours.get(screen_id, []),
        )
        for screen_id in ids.to_pylist()
    }
