"""Files to save: reports, proofs, statements and evidence."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date

from flask import Response, abort, send_file

from proofplay_dagster.billing import accounting, issued
from proofplay_dagster.billing.closes import Close
from proofplay_dagster.billing.evidence import export
from proofplay_dagster.console import language, params
from proofplay_dagster.console.language import _
from proofplay_dagster.console.state import console
from proofplay_dagster.reports import proof, proof_sources, venues, workbook
from proofplay_dagster.reports.pack import file_name
from proofplay_dagster.reports.pdf import document, statements
from proofplay_dagster.reports.report import Report
from proofplay_verify.months import Month

BREAKDOWNS = ("day", "item", "screen", "venue", "city", "venue_type", "content", "hour")


def content(data: bytes, name: str) -> Response:
    return send_file(io.BytesIO(data), as_attachment=True, download_name=file_name(name))


def report(figures: Report, name: str) -> Response:
    return content(workbook.render(figures, language.reader()), f"{name}.xlsx")


def proof_file(order_id: str, kind: str, first: date | None = None, last: date | None = None) -> Response:
    """An order's proof as it stands now, as a `pdf` or an `xlsx`."""
    with slot():
        gathered = proof_sources.gather(console().warehouse, order_id, first, last, proof.BREAKDOWNS)
        return _rendered(gathered, kind, order_id)


def invoiced_proof_file(order_id: str, kind: str, month: Month) -> Response:
    with slot():
        invoiced = proof_sources.as_invoiced(console().warehouse, order_id, month, proof.BREAKDOWNS)
        return _rendered(invoiced, kind, f"{order_id}-{month}")


def statement(order_id: str, close: Close) -> Response:
    """An invoice as a PDF, the same as in the month's pack."""
    warehouse, reader = console().warehouse, language.reader()
    with slot():
        invoices = {each.order_id: each for each in issued.invoices(warehouse, close.month)}
        if not (invoice := invoices.get(order_id)):
            abort(404)
        network = venues.issuer(warehouse, close.month)
        reader = replace(reader, currency=network.currency)
        rows = accounting.rows(warehouse, close.month, reader, by="item")
        figures = [row for row in rows if row["number"] == invoice.number]
        pdf = statements.render_invoice(invoice, figures, close, network, reader)
    return content(pdf, f"{order_id}-{close.month}-statement.pdf")


def evidence(order_id: str, month: Month) -> Response:
    """Written whole before it is sent, so that a failure is a message and never half a file."""
    file = tempfile.TemporaryFile(dir=console().home.folder("console"))  # noqa: SIM115  The response closes it.
    try:
        with slot():
            export.write(console().warehouse, month, order_id, file)
    except BaseException:
        file.close()
        raise
    file.seek(0)
    return send_file(file, "application/gzip", True, file_name(f"{order_id}-{month}.jsonl.gz"))


def _rendered(gathered: proof.Proof, kind: str, name: str) -> Response:
    if kind == "pdf":
        return content(document.render(gathered, language.current()), f"{name}.pdf")
    by = params.choice("by", BREAKDOWNS)
    return content(workbook.render_proof(gathered, language.reader(), by), f"{name}.xlsx")


@contextmanager
def slot() -> Iterator[None]:
    """A few at a time, so that files never take every thread from the pages."""
    slots = console().downloads
    if not slots.acquire(blocking=False):
        abort(429, _("Other files are being prepared. Try again in a minute."))
    try:
        yield
    finally:
        slots.release()
