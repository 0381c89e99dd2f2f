"""Files to save: reports, proofs and evidence."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from flask import Response, abort, send_file

from proofplay_dagster.billing.evidence import export
from proofplay_dagster.billing.months import Month
from proofplay_dagster.console import language, params
from proofplay_dagster.console.language import _
from proofplay_dagster.console.state import console
from proofplay_dagster.reports import proof, proof_sources, workbook
from proofplay_dagster.reports.pack import file_name
from proofplay_dagster.reports.pdf import document
from proofplay_dagster.reports.report import Report

BREAKDOWNS = ("day", "item", "screen", "venue", "city", "content")


def content(data: bytes, name: str) -> Response:
    return send_file(io.BytesIO(data), as_attachment=True, download_name=file_name(name))


def report(figures: Report, name: str) -> Response:
    return content(workbook.render(figures, language.reader()), f"{name}.xlsx")


def proof_of(order_id: str, kind: str, first: date | None = None, last: date | None = None) -> Response:
    warehouse = console().warehouse
    with _turn():
        gathered = proof_sources.gather(warehouse, order_id, first, last, proof.BREAKDOWNS)
        if kind == "pdf":
            return content(document.render(gathered, language.current()), f"{order_id}.pdf")
        by = params.choice("by", BREAKDOWNS)
        return content(workbook.render_proof(gathered, language.reader(), by), f"{order_id}.xlsx")


def evidence(order_id: str, month: Month) -> Response:
    """Written whole before it is sent, so that a failure is a message and never half a file."""
    file = tempfile.TemporaryFile(dir=console().home.folder("console"))  # noqa: SIM115  The response closes it.
    try:
        with _turn():
            export.write(console().warehouse, month, order_id, file)
    except BaseException:
        file.close()
        raise
    file.seek(0)
    return send_file(file, "application/gzip", True, file_name(f"{order_id}-{month}.jsonl.gz"))


@contextmanager
def _turn() -> Iterator[None]:
    """A few at a time, so that files never take every thread from the pages."""
    turns = console().downloads
    if not turns.acquire(blocking=False):
        abort(429, _("Other files are being prepared. Try again in a minute."))
    try:
        yield
    finally:
        turns.release()
