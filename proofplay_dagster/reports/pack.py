"""All the files of a closed month: for each invoice what its agency gets, and each owner's statement."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from proofplay_dagster.billing import accounting, closes, issued
from proofplay_dagster.billing.evidence import export
from proofplay_dagster.catalog.terms import Network
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import write_durably
from proofplay_dagster.reports import proof_sources, venues, workbook
from proofplay_dagster.reports.pdf import document, statements
from proofplay_dagster.reports.proof import BREAKDOWNS
from proofplay_dagster.reports.recounts import SinceClose
from proofplay_dagster.reports.report import Report
from proofplay_dagster.rows import Row
from proofplay_dagster.translation.language import Language
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.invoices import Invoice
from proofplay_verify.months import Month

_MAX_NAME_BYTES = 120


@dataclass(frozen=True)
class Folder:
    """One recipient's files, and nothing of anyone else's."""

    path: Path
    write: Callable[[], None]  # All but the evidence.
    invoice: Invoice | None = None


def folders(warehouse: Warehouse, month: Month, out: Path, language_code: str) -> Iterator[Folder]:
    """Nothing is written until a folder's `write` is called. Writing again gives the same content."""
    close = closes.require(warehouse, month)
    network = venues.issuer(warehouse, month)
    language = Language(language_code, network.currency)
    figures: dict[int, list[Row]] = {}
    for row in accounting.rows(warehouse, month, language, by="item"):
        figures.setdefault(row["number"], []).append(row)
    invoices = issued.invoices(warehouse, month)
    since_close = SinceClose(warehouse, close, [invoice.order_id for invoice in invoices])
    for invoice in invoices:
        path = out / file_name(f"{invoice.number:06}-{invoice.order_id}")
        its_figures = figures.get(invoice.number or 0, [])
        write = partial(_write_invoice, warehouse, path, invoice, its_figures, since_close, network, language)
        yield Folder(path, write, invoice)
    owners = venues.by_owner(venues.report(warehouse, month), month)
    # They are numbered because two owners' names may give the same file name.
    for number, (owner, report) in enumerate(owners.items(), 1):
        path = out / f"owners-{month}" / file_name(f"{number:04}-{owner}")
        yield Folder(path, partial(_write_owner, path, owner, report, month, network, language))


def write_evidence(
    warehouse: Warehouse,
    month: Month,
    out: Path,
    some: Sequence[Folder],
    progress: export.Progress = lambda _: None,
) -> dict[Path, ProofplayError]:
    """Adds the evidence to some folders in one pass over the lines. Returns why any got none."""
    paths = {folder.invoice: folder.path / "evidence.jsonl.gz" for folder in some if folder.invoice}
    if not paths:
        return {}
    written = export.save_all(warehouse, month, paths, out, progress)
    refusals = {path.parent: written[invoice.order_id].refusal for invoice, path in paths.items()}
    return {path: refusal for path, refusal in refusals.items() if refusal}


def file_name(text: str) -> str:
    """Users' text as one name that any file system takes."""
    name = "".join(letter if letter.isalnum() or letter in "-." else "_" for letter in text).strip(".")
    return name if len(name.encode()) <= _MAX_NAME_BYTES else file_name(name[:20] + name[21:])


def _write_invoice(
    warehouse: Warehouse,
    path: Path,
    invoice: Invoice,
    figures: list[Row],
    since_close: SinceClose,
    network: Network,
    language: Language,
) -> None:
    proof = proof_sources.of_invoice(warehouse, invoice, since_close, BREAKDOWNS)
    path.mkdir(parents=True, exist_ok=True)
    write_durably(
        path / "statement.pdf",
        statements.render_invoice(invoice, figures, since_close.close, network, language),
    )
    write_durably(path / "proof.xlsx", workbook.render_proof(proof, language))
    if proof.has_aired:
        write_durably(path / "proof.pdf", document.render(proof, language.code))


def _write_owner(
    path: Path, owner: str, report: Report, month: Month, network: Network, language: Language
) -> None:
    path.mkdir(parents=True, exist_ok=True)
    write_durably(path / "statement.pdf", statements.render_owners({owner: report}, month, network, language))
    write_durably(path / "statement.xlsx", workbook.render(report, language))
