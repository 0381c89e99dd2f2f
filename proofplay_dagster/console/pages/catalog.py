"""Catalogue upload: what would change, or each bad row, and only then the change itself."""

import secrets
import shutil
import time
from collections import Counter
from dataclasses import asdict, dataclass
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
from proofplay_dagster.console.language import _, said, titled
from proofplay_dagster.console.proposals import SHOWN_CHANGES
from proofplay_dagster.console.state import console, view
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse

pages = Blueprint("catalog", __name__, url_prefix="/catalog")

MAX_FILES = 20
_KEPT_SECONDS = 24 * 3600  # An upload that nobody has applied.


@dataclass(frozen=True)
class Choices:
    """What the form says of when the changes apply. They are the options of `proofplay catalog load`."""

    effective: date | None = None
    backdate: bool = False
    correction: bool = False
    correct_closed: bool = False
    reason: str = ""

    @classmethod
    def from_form(cls) -> "Choices":
        ticked = (name in request.form for name in ("backdate", "correction", "correct_closed"))
        backdate, correction, correct_closed = ticked
        return cls(
            params.day("effective"),
            backdate,
            correction,
            correct_closed,
            request.form.get("reason", "").strip(),
        )


@dataclass(frozen=True)
class Rejection:
    choices: Choices
    refusal: ProofplayError


@dataclass(frozen=True)
class Preview:
    id: str  # The form names it, so that nobody applies a preview that another tab has replaced.
    choices: Choices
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
    loaded = view().get(view().state["version"], history.versions)
    return render_template("catalog.html", versions=params.page(loaded[::-1], 20), choices=Choices())


@pages.post("")
def upload() -> ResponseReturnValue:
    files, choices = [file for file in request.files.getlist("files") if file.filename], Choices.from_form()
    if not 0 < len(files) <= MAX_FILES:
        abort(400, _("Choose from 1 to %(most)s files.", most=MAX_FILES))
    for old in _uploads().iterdir():
        if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
            _discard(old)
    folder = _uploads() / secrets.token_hex(8)
    for number, file in enumerate(files):
        name = Path(file.filename or "")
        place = folder / f"{number:02}"  # Two files may have one name.
        place.mkdir(parents=True)
        file.save(place / f"{secure_filename(name.stem)[:100] or 'file'}.{secure_filename(name.suffix)[:8]}")
    return _check(folder, choices)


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
    refusal = result.refusal if isinstance(result, Rejection) else outcome.refusal if outcome else None
    return render_template(
        "catalog_preview.html",
        upload=upload,
        names=[path.name for path in _files(folder)],
        choices=result.choices if isinstance(result, Preview | Rejection) else Choices(),
        preview=result if isinstance(result, Preview) else None,
        problems=[_said(problem, folder) for problem in _problems(refusal)],
        notes=[_said(note, folder) for note in result.notes] if isinstance(result, Preview) else [],
        most=SHOWN_CHANGES,
        titled=titled,
    )


@pages.post("/<upload>/check")
def check(upload: str) -> ResponseReturnValue:
    return _check(_folder(upload), Choices.from_form())


@pages.post("/<upload>/apply")
def apply(upload: str) -> ResponseReturnValue:
    folder = _folder(upload)
    outcome = console().jobs.outcome(folder)
    if outcome and isinstance(shown := outcome.result, Preview) and shown.id == params.text("preview"):
        if "effective" in request.form and (choices := Choices.from_form()) != shown.choices:
            flash(_("Nothing was applied, because the choices have changed. Check the changes again."))
            return _check(folder, choices)
        console().jobs.start(folder, partial(_apply, console().warehouse, folder, shown, g.user.name))
    return redirect(url_for(".preview", upload=upload), 303)


def _check(folder: Path, choices: Choices) -> ResponseReturnValue:
    console().jobs.start(folder, partial(_preview, console().warehouse, folder, choices))
    return redirect(url_for(".preview", upload=folder.name), 303)


def _preview(warehouse: Warehouse, folder: Path, choices: Choices) -> Preview | Rejection:
    basis = _basis(warehouse)
    try:
        amendment = amendments.load(warehouse, _files(folder), dry_run=True, **asdict(choices))
    except ProofplayError as refusal:
        return Rejection(choices, refusal)  # The form keeps what was chosen.
    plan = amendment.plan
    changes = [history.shown(row) for row in islice(plan.rows(additions_last=True), SHOWN_CHANGES)]
    return Preview(secrets.token_hex(8), choices, basis, plan.counts(), changes, amendment.money, plan.notes)


def _apply(warehouse: Warehouse, folder: Path, shown: Preview, author: str) -> Applied:
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        if _basis(writer) != shown.basis:
            return Applied(None)
        return Applied(
            amendments.load(writer, _files(folder), author=author, **asdict(shown.choices)).plan.version
        )


def _basis(warehouse: Warehouse) -> tuple[int, date | None]:
    return terms.current_version(warehouse), closes.last_closed_day(warehouse)


def _uploads() -> Path:
    (folder := console().home.folder("console") / "uploads").mkdir(exist_ok=True)
    return folder


def _folder(upload: str) -> Path:
    if not (matching := [folder for folder in _uploads().iterdir() if folder.name == upload]):
        abort(404, _("This upload has been applied, or is over a day old. See the catalogue's versions."))
    return matching[0]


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
    message = titled(said(text))
    for number in range(MAX_FILES if str(folder) in message else 0):
        message = message.replace(f"{folder}/{number:02}/", "")
    return message
