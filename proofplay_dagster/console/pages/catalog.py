"""Catalogue upload: what would change, or each bad row, and only then the change itself."""

import secrets
import shutil
import time
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.utils import secure_filename

from proofplay_dagster.billing import amendments, closes
from proofplay_dagster.billing.repricing import Effect
from proofplay_dagster.catalog import history, terms
from proofplay_dagster.catalog.entries import Refused
from proofplay_dagster.console import params
from proofplay_dagster.console.language import _, said
from proofplay_dagster.console.state import console, view
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse

pages = Blueprint("catalog", __name__, url_prefix="/catalog")

MAX_FILES = 20
SHOWN_CHANGES = 5000
_KEPT_SECONDS = 24 * 3600  # An upload that nobody has applied.


@dataclass(frozen=True)
class Preview:
    id: str  # The form names it, so that nobody applies a preview that another tab has replaced.
    effective: date | None
    basis: tuple[int, date | None]
    counts: Counter[tuple[str, str]]
    changes: list[dict[str, Any]]
    money: list[Effect] | None
    notes: list[str]


@dataclass(frozen=True)
class Applied:
    version: int | None  # None if the catalogue or the books had changed since the preview.


@pages.get("")
def versions() -> str:
    found = view().get(view().state["version"], history.versions)
    return render_template("catalog.html", versions=params.page(found[::-1], 20))


@pages.post("")
def upload() -> ResponseReturnValue:
    files, effective = (
        [file for file in request.files.getlist("files") if file.filename],
        params.day("effective"),
    )
    if not 0 < len(files) <= MAX_FILES:
        abort(400, _("Choose from 1 to %(most)s files.", most=MAX_FILES))
    for old in _uploads().iterdir():
        if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
            _discard(old)
    folder = _uploads() / secrets.token_hex(8)
    for number, file in enumerate(files):
        name = Path(file.filename or "")
        own = folder / f"{number:02}"  # Two files may have one name.
        own.mkdir(parents=True)
        file.save(own / f"{secure_filename(name.stem)[:100] or 'file'}.{secure_filename(name.suffix)[:8]}")
    return _check(folder, effective)


@pages.get("/<upload>")
def preview(upload: str) -> ResponseReturnValue:
    folder = _folder(upload)
    outcome = console().jobs.outcome(folder)
    result = outcome.result if outcome else None
    if isinstance(result, Applied) and result.version:
        _discard(folder)
        flash(
            _(
                "The catalogue is now version %(version)s. Reports follow at the next refresh.",
                version=result.version,
            )
        )
        return redirect(url_for(".versions"), 303)
    g.is_busy = bool(outcome and outcome.is_running)
    refusal = outcome.refusal if outcome else None
    return render_template(
        "catalog_preview.html",
        upload=upload,
        names=[path.name for path in _files(folder)],
        preview=result if isinstance(result, Preview) else None,
        problems=[_said(problem, folder) for problem in _problems(refusal)],
        notes=[_said(note, folder) for note in result.notes] if isinstance(result, Preview) else [],
        most=SHOWN_CHANGES,
    )


@pages.post("/<upload>/check")
def check(upload: str) -> ResponseReturnValue:
    return _check(_folder(upload), params.day("effective"))


@pages.post("/<upload>/apply")
def apply(upload: str) -> ResponseReturnValue:
    folder = _folder(upload)
    outcome = console().jobs.outcome(folder)
    if outcome and isinstance(shown := outcome.result, Preview) and shown.id == params.text("preview"):
        console().jobs.start(folder, partial(_apply, console().warehouse, folder, shown, g.user.name))
    return redirect(url_for(".preview", upload=upload), 303)


def _check(folder: Path, effective: date | None) -> ResponseReturnValue:
    console().jobs.start(folder, partial(_preview, console().warehouse, folder, effective))
    return redirect(url_for(".preview", upload=folder.name), 303)


def _preview(warehouse: Warehouse, folder: Path, effective: date | None) -> Preview:
    basis = _basis(warehouse)
    amendment = amendments.load(warehouse, _files(folder), effective, dry_run=True)
    plan = amendment.plan
    # What is new matters less than what was there and changes.
    first = replace(plan, changes=sorted(plan.changes, key=lambda change: change.before is None))
    return Preview(
        secrets.token_hex(8),
        effective,
        basis,
        Counter((change.kind.name, change.action) for change in plan.changes),
        [history.shown(row) for row in islice(first.rows(), SHOWN_CHANGES)],
        amendment.money,
        plan.notes,
    )


def _apply(warehouse: Warehouse, folder: Path, shown: Preview, author: str) -> Applied:
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        if _basis(writer) != shown.basis:
            return Applied(None)
        return Applied(amendments.load(writer, _files(folder), shown.effective, author=author).plan.version)


def _basis(warehouse: Warehouse) -> tuple[int, date | None]:
    return terms.current_version(warehouse), closes.last_closed_day(warehouse)


def _uploads() -> Path:
    (folder := console().home.folder("console") / "uploads").mkdir(exist_ok=True)
    return folder


def _folder(upload: str) -> Path:
    if not (found := [folder for folder in _uploads().iterdir() if folder.name == upload]):
        abort(404, _("This upload has been applied, or is over a day old. See the catalogue's versions."))
    return found[0]


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*/*"))


def _discard(folder: Path) -> None:
    console().jobs.forget(folder)
    shutil.rmtree(folder, ignore_errors=True)


def _problems(refusal: ProofplayError | None) -> list[object]:
    if isinstance(refusal, Refused):
        return [*(problem.text for problem in refusal.problems), *filter(None, [refusal.ending])]
    return [refusal] if refusal else []


def _said(text: object, folder: Path) -> str:
    """In the reader's language, and without the folders that hold the upload."""
    message = said(text)
    for number in range(MAX_FILES if str(folder) in message else 0):
        message = message.replace(f"{folder}/{number:02}/", "")
    return message
