"""Forms that change money: each shows what it would do, and then applies that and nothing else, once.

A form's page describes its fields and reads them into a `Change`. `serve` does the rest.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import islice
from typing import Any

from flask import abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import CombinedMultiDict, ImmutableMultiDict, MultiDict
from werkzeug.exceptions import BadRequest

from proofplay_dagster.billing import closes
from proofplay_dagster.billing.amendments import Amendment
from proofplay_dagster.billing.repricing import Effect
from proofplay_dagster.catalog import history
from proofplay_dagster.catalog.entries import Refused
from proofplay_dagster.console import jobs, language, params
from proofplay_dagster.console.language import _, titled
from proofplay_dagster.console.state import console
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse

SHOWN_CHANGES = 5000

Values = MultiDict[str, str]


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    kind: str = "text"  # The type of an HTML input, or `decimal`, `weekdays` or `fixed`.
    is_required: bool = False
    hint: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)  # They make it a list to choose from.


@dataclass(frozen=True)
class Preview:
    """Its texts are phrases, since it is worked out before its reader's language is known."""

    effects: list[Effect] | None  # None if there is too much to price beforehand.
    figures: Sequence[tuple[str, str]] = ()  # Each with its name.
    notes: Sequence[str] = ()
    changes: Sequence[dict[str, Any]] | None = None  # If it changes the catalogue.
    is_payable: bool = False  # The effects are on what is payable, rather than on the amount.
    basis: object = None  # Whatever else must still be the same when it is applied.

    @classmethod
    def of_amendment(cls, amendment: Amendment) -> "Preview":
        plan = amendment.plan
        return cls(
            amendment.money, notes=plan.notes, changes=first_changes(amendment), basis=plan.base_version
        )

    def promise(self) -> object:
        """What the change does. The totals around it may move meanwhile, as screens go on playing."""
        effects = [
            (row.order_id, row.month, row.change, row.discount_change, row.closed)
            for row in self.effects or ()
        ]
        return effects, self.effects is None, self.figures, self.changes, self.basis


@dataclass(frozen=True)
class Done:
    """Phrases that say what was applied, and what went wrong afterwards, if anything did."""

    message: str
    warning: str = ""


@dataclass(frozen=True)
class Change:
    preview: Callable[[Warehouse], Preview]  # Raises `ProofplayError` if it cannot be made.
    apply: Callable[[Warehouse, str], Done]  # The string is the author.
    leads_to: str
    writer: str = closes.WRITER  # The lock that is held from the last check until the change is made.
    syncs: bool = False  # Its effect depends on lines that may still wait in the broker.


@dataclass(frozen=True)
class _Shown:
    preview: Preview
    has_moved: bool = False  # It takes the place of one that was no longer true at the click.
    id: str = field(default_factory=partial(secrets.token_hex, 8))


@dataclass(frozen=True)
class _Proposal:
    author: str
    path: str
    values: Values
    arguments: Values  # Of the URL to which the form was sent.
    leads_to: str


def serve(
    title: str,
    about: str,
    fields: Sequence[Field],
    read: Callable[[], Change],
    template: str = "form.html",
    defaults: Mapping[str, Any] | None = None,
    **context: Any,
) -> ResponseReturnValue:
    """The form, its preview or its outcome. `read` may refuse the request's values with a 400."""
    if not g.user.can_change:
        abort(403, _("You can look, but not change things. Ask someone who is an editor."))
    filled = values().copy()
    for name, value in (defaults or {}).items():
        filled.setlistdefault(name, value if isinstance(value, list) else [str(value)])
    page: Callable[..., str] = partial(
        render_template, title=title, about=about, fields=fields, values=filled, **context
    )
    form = partial(page, template, problems=(), details="")
    if not (proposal := _proposal()):
        if request.method != "POST" or "more" in request.form:
            return form()
        try:
            return _propose(read())
        except BadRequest as refusal:
            return form(problems=[refusal.description]), 400
    token = request.args["proposal"]
    if request.method == "POST":
        return _accept(token, proposal, read)
    outcome = console().jobs.outcome(token)
    if not outcome or ("edit" in request.args and not isinstance(outcome.result, Done)):
        return form()
    if outcome.refusal:
        return form(**_explained(outcome.refusal))
    if isinstance(outcome.result, Done):
        flash(language.said(outcome.result.message))
        if outcome.result.warning:
            flash(language.said(outcome.result.warning), "warning")
        return redirect(proposal.leads_to, 303)
    g.is_busy = outcome.is_running
    return page(
        "form_preview.html",
        shown=outcome.result,
        most=SHOWN_CHANGES,
        titled=titled,
        to_date=date.fromisoformat,
    )


def values() -> Values:
    """What the form holds: as it was sent, or as a link has filled it in."""
    if proposal := _proposal():
        return proposal.values
    return request.form if request.method == "POST" else request.args


def reason_field(hint: str = "") -> Field:
    return Field("reason", _("Reason"), is_required=True, hint=hint)


def reason() -> str:
    if not (text := params.text("reason").strip()):
        abort(400, _("Give a reason. It is kept with the change."))
    return text


def _proposal() -> _Proposal | None:
    if "proposal" not in request.args:
        return None
    proposal: _Proposal | None = console().pending.get(f"proposal {request.args['proposal']}")
    if not proposal or (proposal.author, proposal.path) != (g.user.name, request.path):
        abort(404, _("This preview is no longer kept. Activity shows whether it was applied."))
    return proposal


def _propose(change: Change) -> ResponseReturnValue:
    token, warehouse = secrets.token_hex(8), console().warehouse
    sent = _Proposal(g.user.name, request.path, request.form.copy(), request.args.copy(), change.leads_to)
    console().pending.put(f"proposal {token}", sent)
    console().jobs.start(token, partial(_preview, warehouse, change))
    return redirect(url_for(str(request.endpoint), proposal=token), 303)


def _accept(token: str, proposal: _Proposal, read: Callable[[], Change]) -> ResponseReturnValue:
    """The job that applies a preview takes its place, so a second click finds nothing to apply."""
    outcome = console().jobs.outcome(token)
    if outcome and isinstance(shown := outcome.result, _Shown) and shown.id == params.text("shown"):
        # Another console may have made the preview, so the form is read again as it was sent.
        request.form = ImmutableMultiDict(proposal.values)
        request.values = CombinedMultiDict([proposal.arguments, proposal.values])
        work = partial(_apply, console().warehouse, read(), proposal.author, shown.preview)
        console().jobs.start(token, work, instead_of=outcome)
    return redirect(url_for(str(request.endpoint), proposal=token), 303)


def _preview(warehouse: Warehouse, change: Change) -> _Shown:
    if change.syncs:
        jobs.sync(warehouse)
    return _Shown(change.preview(warehouse))


def _apply(warehouse: Warehouse, change: Change, author: str, shown: Preview) -> _Shown | Done:
    with warehouse.exclusive_writer(change.writer) as writer:
        if (now := change.preview(writer)).promise() != shown.promise():
            return _Shown(now, has_moved=True)
        return change.apply(writer, author)


def _explained(refusal: ProofplayError) -> dict[str, object]:
    if isinstance(refusal, Refused):
        return {"problems": problems(refusal)}
    if details := language.untranslated(refusal):
        text = _("The request was refused. An engineer can tell why from the details.")
        return {"problems": [text], "details": details}
    return {"problems": [language.said(refusal)]}


def first_changes(amendment: Amendment, most: int = SHOWN_CHANGES) -> list[dict[str, Any]]:
    return [history.shown(row) for row in islice(amendment.plan.rows(additions_last=True), most)]


def problems(refusal: ProofplayError) -> list[str]:
    """Why a change to the catalogue was refused, in the reader's language."""
    texts: list[object] = [refusal]
    if isinstance(refusal, Refused):
        texts = [*(problem.text for problem in refusal.problems), *filter(None, [refusal.ending])]
    return [titled(language.said(text)) for text in texts]


def version_made(version: int) -> str:
    return phrase(
        "The catalogue is now version %(version)s. Reports follow at the next refresh.", version=version
    )
