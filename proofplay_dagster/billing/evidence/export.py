"""Writing the lines behind an invoice, as its close saw them.

An invoice is what is due for the whole flight less what was invoiced before, so its lines are all of the
order's airings to the month's end. The same invoice gives the same content, whenever it is asked for.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO

from proofplay_dagster.billing import closes, issued
from proofplay_dagster.billing.evidence import airings, keys, scratch, stated_terms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.envelope import Sealer
from proofplay_verify.invoices import Invoice
from proofplay_verify.months import Month
from proofplay_verify.records import AnyHeader, Tally

Progress = Callable[[float], object]  # Is told the share of the work that is done.


@dataclass
class Written:
    header: AnyHeader
    lines: int = 0
    tally: Tally = field(default_factory=Tally, repr=False)
    refusal: ProofplayError | None = None  # Why it was not signed.


def save(warehouse: Warehouse, month: Month, order_id: str, path: Path) -> Written:
    """Write the file whole or not at all."""
    if path.exists() and not path.is_file():
        raise ProofplayError(f"{path} is not a file. Name one, such as evidence.jsonl.gz.")
    try:
        return _only(
            save_all(warehouse, month, {issued.invoice(warehouse, month, order_id): path}, path.parent)
        )
    except OSError as error:
        raise ProofplayError(f"{path} cannot be written: {error.strerror}.") from error


def write(warehouse: Warehouse, month: Month, order_id: str, out: BinaryIO) -> Written:
    """Stream the evidence out. Lines that do not give the invoice are never signed."""
    invoice = issued.invoice(warehouse, month, order_id)
    return _only(_write(warehouse, month, [invoice], {order_id: out.write}, lambda _: None))


def save_all(
    warehouse: Warehouse,
    month: Month,
    paths: Mapping[Invoice, Path],
    parent: Path,
    progress: Progress = lambda _: None,
) -> dict[str, Written]:
    """Write many files at the cost of one pass over the lines. One that has a `refusal` is left as it was.

    They grow in a hidden folder in `parent`, and are moved when they are whole.
    """
    with scratch.folder(parent) as folder:
        drafts = {invoice.order_id: folder / str(invoice.number) for invoice in paths}
        outs = {order_id: partial(_append, draft) for order_id, draft in drafts.items()}
        written = _write(warehouse, month, list(paths), outs, progress)
        for invoice, path in paths.items():
            if not written[invoice.order_id].refusal:
                with drafts[invoice.order_id].open("ab") as file:
                    os.fsync(file.fileno())
                drafts[invoice.order_id].replace(path)
    return written


def _append(path: Path, content: bytes) -> None:
    with path.open("ab") as file:  # A process may not keep thousands of files open.
        file.write(content)


def _only(written: dict[str, Written]) -> Written:
    (only,) = written.values()
    if only.refusal:
        raise only.refusal
    return only


def _write(
    warehouse: Warehouse,
    month: Month,
    invoices: Sequence[Invoice],
    outs: Mapping[str, Callable[[bytes], object]],
    progress: Progress,
) -> dict[str, Written]:
    close, key = closes.require(warehouse, month), keys.signing_key(warehouse.home)
    files = {
        name: Written(header) for name, header in stated_terms.headers(warehouse, close, invoices).items()
    }
    sealers, period = {name: Sealer() for name in files}, airings.days_aired(warehouse, close, [*files])

    def seal(lines_by_order: Mapping[str, bytes]) -> None:
        for order_id, lines in lines_by_order.items():
            outs[order_id](sealers[order_id].add(lines))

    with ThreadPoolExecutor(1) as thread:  # It hashes and packs one part while the next is being read.
        sealing = thread.submit(seal, {order_id: file.header.line() for order_id, file in files.items()})
        for part in airings.parts(warehouse, close, [*files], period):
            sealing.result()
            sealing = thread.submit(seal, part.lines)
            progress(period.index(part.day) / len(period))
            for order_id, count in part.airings.items():
                files[order_id].lines += count
            for order_id, item, plays, impressions in part.billable:
                files[order_id].tally.add(item, part.day, plays, impressions)
        sealing.result()
    for order_id, file in files.items():
        if causes := file.tally.differences(file.header):
            file.refusal = ProofplayError(
                f"Invoice {file.header.invoice.number} does not match the lines in the warehouse: "
                f"{'; '.join(causes)}. Nothing was signed. "
                f"See `proofplay reconcile` and `invoice check {month}`."
            )
        else:
            outs[order_id](sealers[order_id].end(key))
    return files
