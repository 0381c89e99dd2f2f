"""Catalogue upload: what would change, or each bad row, and only then the change itself."""

import secrets
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.utils import secure_filename

from proofplay_dagster.billing import amendments, closes
from proofplay_dagster.billing.repricing import Effect
from proofplay_dagster.catalog import history, terms
from proofplay_dagster.console import params, proposals
from proofplay_dagster.console.language import _, said, titled
from proofplay_dagster.console.state import console, view
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse

pages = Blueprint("catalog", __name__, url_prefix="/catalog")

MAX_FILES = 20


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
    contents = {}
    for number, file in enumerate(files):
        name = Path(file.filename or "")
        safe_name = f"{secure_filename(name.stem)[:100] or 'file'}.{secure_filename(name.suffix)[:8]}"
        contents[f"{number:02}/{safe_name}"] = file.read()  # Two files may have one name.
    console().pending.put(f"upload {(upload := secrets.token_hex(8))}", contents)
    console().pending.put(f"names {upload}", [Path(name).name for name in contents])
    return _check(upload, choices)


@pages.get("/<upload>")
def preview(upload: str) -> ResponseReturnValue:
    names, outcome = _kept("names", upload), console().jobs.outcome(upload)
    result = outcome.result if outcome else None
    if isinstance(result, Applied) and result.version:
        _discard(upload)
        flash(said(proposals.version_made(result.version)))
        return redirect(url_for(".versions"), 303)
    g.is_busy = bool(outcome and outcome.is_running)
    refusal = result.refusal if isinstance(result, Rejection) else outcome.refusal if outcome else None
    return render_template(
        "catalog_preview.html",
        upload=upload,
        names=names,
        choices=result.choices if isinstance(result, Preview | Rejection) else Choices(),
        preview=result if isinstance(result, Preview) else None,
        problems=proposals.problems(refusal) if refusal else [],
        notes=[titled(said(note)) for note in result.notes] if isinstance(result, Preview) else [],
        most=proposals.SHOWN_CHANGES,
        titled=titled,
    )


@pages.post("/<upload>/check")
def check(upload: str) -> ResponseReturnValue:
    return _check(upload, Choices.from_form())


@pages.post("/<upload>/apply")
def apply(upload: str) -> ResponseReturnValue:
    contents, outcome = _kept("upload", upload), console().jobs.outcome(upload)
    if outcome and isinstance(shown := outcome.result, Preview) and shown.id == params.text("preview"):
        if "effective" in request.form and (choices := Choices.from_form()) != shown.choices:
            flash(_("Nothing was applied, because the choices have changed. Check the changes again."))
            return _check(upload, choices)
        work = partial(_apply, console().warehouse, contents, shown, g.user.name)
        console().jobs.start(upload, work, instead_of=outcome)
    return redirect(url_for(".preview", upload=upload), 303)


def _check(upload: str, choices: Choices) -> ResponseReturnValue:
    console().jobs.start(upload, partial(_preview, console().warehouse, _kept("upload", upload), choices))
    return redirect(url_for(".preview", upload=upload), 303)


def _preview(warehouse: Warehouse, contents: dict[str, bytes], choices: Choices) -> Preview | Rejection:
    basis = _basis(warehouse)
    try:
        with _on_disk(warehouse, contents) as files:
            amendment = amendments.load(warehouse, files, dry_run=True, **asdict(choices))
    except ProofplayError as refusal:
        return Rejection(choices, refusal)  # The form keeps what was chosen.
    plan, changes = amendment.plan, proposals.first_changes(amendment)
    return Preview(secrets.token_hex(8), choices, basis, plan.counts(), changes, amendment.money, plan.notes)


def _apply(warehouse: Warehouse, contents: dict[str, bytes], shown: Preview, author: str) -> Applied:
    with warehouse.exclusive_writer(closes.WRITER) as writer, _on_disk(warehouse, contents) as files:
        if _basis(writer) != shown.basis:
            return Applied(None)
        return Applied(amendments.load(writer, files, author=author, **asdict(shown.choices)).plan.version)


def _basis(warehouse: Warehouse) -> tuple[int, date | None]:
    return terms.current_version(warehouse), closes.last_closed_day(warehouse)


def _kept(kind: str, upload: str) -> Any:
    """An upload's files, or their `names`. They are pending, so that any console can go on with them."""
    if not (kept := console().pending.get(f"{kind} {upload}")):
        abort(404, _("This upload has been applied, or is over a day old. See the catalogue's versions."))
    return kept


@contextmanager
def _on_disk(warehouse: Warehouse, contents: dict[str, bytes]) -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory(prefix="upload-", dir=warehouse.home.folder("console")) as folder:
        for name, content in contents.items():
            (path := Path(folder, name)).parent.mkdir()
            path.write_bytes(content)
        yield [Path(folder, name) for name in contents]


def _discard(upload: str) -> None:
    console().jobs.forget(upload)
    for kind in ("names", "upload"):
        console().pending.drop(f"{kind} {upload}")
