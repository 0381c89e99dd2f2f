"""Corrections to the lines: their list, and the forms that make and withdraw them."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from flask import Blueprint, abort, g, render_template, url_for
from flask.typing import ResponseReturnValue

from proofplay_dagster import days
from proofplay_dagster.console import language, params, proposals
from proofplay_dagster.console.language import _
from proofplay_dagster.console.proposals import Change, Done, Field, Preview
from proofplay_dagster.console.state import console
from proofplay_dagster.operations.corrections import correcting
from proofplay_dagster.operations.corrections.requests import (
    ChangeOffset,
    Dismiss,
    Request,
    VoidImport,
    VoidLines,
    Withdraw,
)
from proofplay_dagster.operations.recovery import reprocessing
from proofplay_dagster.operations.recovery.set_aside import Choice
from proofplay_dagster.pipeline.files import imports
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.parsing.lines import Reason
from proofplay_dagster.translation.phrases import grouped, phrase
from proofplay_dagster.warehouse.client import Warehouse

pages = Blueprint("corrections", __name__, url_prefix="/corrections")

_form = partial(pages.route, methods=["GET", "POST"])

_UNIT_MS = {"h": days.HOUR_MS, "d": 24 * days.HOUR_MS, "m": 60_000, "s": 1000}
_MAX_OFFSET_MS = 100 * 366 * _UNIT_MS["d"]


@pages.get("")
def every() -> str:
    corrections = correcting.listing(console().warehouse)[::-1]
    return render_template(
        "corrections.html",
        corrections=params.page(corrections, 25),
        imports=params.page(imports.listing(console().warehouse), 10, "imports"),
        voided={row["import_id"] for row in corrections if not row["withdrawn_by"]},
    )


@_form("/void-lines")
def void_lines() -> ResponseReturnValue:
    return _correction(
        _("Void a screen's lines"),
        _("They stop counting, as do matching lines that come later. A withdrawal brings them back."),
        _line_fields(),
        lambda: VoidLines(params.text("screen").strip(), _boot(), *params.open_period()),
        phrase("Lines to void"),
    )


@_form("/void-import")
def void_import() -> ResponseReturnValue:
    return _correction(
        _("Void an import"),
        _("Its lines stop counting, and its files can be imported again. A withdrawal brings them back."),
        [Field("import", _("Import"), "fixed")],
        lambda: VoidImport(params.number("import", 0, 1, 10**9)),
        phrase("Lines to void"),
    )


@_form("/clock")
def clock() -> ResponseReturnValue:
    def request() -> Request:
        was_ms = 0 if params.text("was") == "none" else None
        screen_id = params.text("screen").strip()
        return ChangeOffset(screen_id, _offset_ms() or 0, _boot(), *params.open_period(), was_ms)

    which = {"some": _("Those that have an offset"), "none": _("Those that have none")}
    return _correction(
        _("Change a clock offset"),
        _("A player's accepted lines move to other times. A withdrawal moves them back."),
        [*_line_fields(), Field("was", _("Which lines"), choices=which), *_offset_fields(is_required=True)],
        request,
        phrase("Lines to move"),
    )


@_form("/dismiss")
def dismiss() -> ResponseReturnValue:
    return _correction(
        _("Dismiss lines that were set aside"),
        _("They leave the lists and the alerts, and stay unbilled. A withdrawal brings them back."),
        _choice_fields(),
        lambda: Dismiss(_choice()),
        phrase("Lines to dismiss"),
    )


@_form("/withdraw")
def withdraw() -> ResponseReturnValue:
    return _correction(
        _("Withdraw a correction"),
        _("The correction stays in the books, and no longer counts."),
        [Field("number", _("Correction"), "fixed")],
        lambda: Withdraw(params.number("number", 0, 1, 10**9)),
        phrase("Lines to restore"),
    )


@_form("/reprocess")
def reprocess() -> ResponseReturnValue:
    def read() -> Change:
        logged_id, order_id = params.text("logged_id").strip(), params.text("order").strip()
        if bool(logged_id) != bool(order_id):
            abort(400, _("Give both the id in the log and its order, or neither."))
        fix = reprocessing.Fix(_offset_ms(), params.text("owner").strip() or None)
        fix = replace(fix, orders={logged_id: order_id} if logged_id else {})
        plan = partial(reprocessing.plan, choice=_choice(), fix=fix, author=g.user.name)

        def preview(warehouse: Warehouse) -> Preview:
            planned = plan(warehouse)
            outcome = reprocessing.preview(warehouse, planned)
            figures = [
                (phrase("Lines accepted"), grouped(outcome.counts.accepted)),
                (phrase("Duplicates"), grouped(outcome.counts.duplicates)),
                (phrase("Still set aside"), grouped(outcome.counts.set_aside)),
            ]
            more = phrase("%(count)s more lines need another round.", count=grouped(planned.more))
            return Preview(outcome.effects, figures, [more] if planned.more else [])

        def apply(writer: Warehouse, _author: str) -> Done:
            batch = reprocessing.apply(writer, plan(writer))
            counts = batches.counts(writer, [batch])
            message = phrase(
                "Lines accepted: %(count)s. Reports follow at the next refresh.",
                count=grouped(counts.accepted),
            )
            return Done(message, _check(writer, [batch], "Reprocessed in the console"))

        return Change(preview, apply, url_for("morning.set_aside_lines"), batches.WRITER, syncs=True)

    fields = [
        *_choice_fields(),
        *_offset_fields(is_required=False),
        Field("owner", _("Their real screen"), hint=_("If its player had another screen's token.")),
        Field("logged_id", _("Id in an imported log"), hint=_("If no order was mapped to it.")),
        Field("order", _("That id's order")),
    ]
    about = _("They meet every check again. To take it back, void the lines or change their offset.")
    return proposals.serve(_("Reprocess lines that were set aside"), about, fields, read)


def _correction(
    title: str, about: str, fields: list[Field], read_request: Callable[[], Request], lines_are: str
) -> ResponseReturnValue:
    def read() -> Change:
        request, reason = read_request(), proposals.reason()

        def preview(warehouse: Warehouse) -> Preview:
            outcome = correcting.preview(warehouse, request)
            return Preview(outcome.effects, [(lines_are, grouped(outcome.lines))])

        def apply(writer: Warehouse, author: str) -> Done:
            done = correcting.apply(writer, request, author, reason)
            message = phrase(
                "Correction %(number)s is in the books. Reports follow at the next refresh.",
                number=done.number,
            )
            numbers = range(done.batch, done.last_batch + 1)
            return Done(message, _check(writer, numbers, f"Correction {done.number}"))

        return Change(preview, apply, url_for(".every"), imports.WRITER, syncs=True)

    reason_field = proposals.reason_field(_("Evidence files show it."))
    return proposals.serve(title, about, [*fields, reason_field], read)


def _check(writer: Warehouse, numbers: Sequence[int], cause: str) -> str:
    """Check a change's batches, and show them in Dagster. Returns a warning if that fails.

    The change is made by now. An error page would invite the editor to make it again.
    """
    from proofplay_dagster.runs import runner  # Dagster takes seconds to load, and few consoles need it.

    try:
        runner.record_import(writer, numbers, cause)
    except Exception:
        logging.exception("The checks after a change failed: %s.", cause)
        return phrase(
            "The change is made, but the checks that follow it failed or could not run. Do not repeat it. "
            "Tell an engineer to read console.log."
        )
    return ""


def _boot_field() -> Field:
    return Field("boot", _("Only this boot"), hint=_("The first number of a line as sent."))


def _line_fields() -> list[Field]:
    return [
        Field("screen", _("Screen"), is_required=True),
        _boot_field(),
        Field("from", _("Only lines from"), "date"),
        Field("to", _("Only lines up to"), "date"),
    ]


def _choice_fields() -> list[Field]:
    causes = {"": _("All"), **{each.name.lower(): language.label(each.name.lower()) for each in Reason}}
    return [
        Field("cause", _("Set aside as"), choices=causes),
        Field("screen", _("Only this screen")),
        _boot_field(),
        Field("from", _("Received from"), "date"),
        Field("to", _("Received up to"), "date"),
    ]


def _offset_fields(*, is_required: bool) -> list[Field]:
    units = {"h": _("Hours"), "d": _("Days"), "m": _("Minutes"), "s": _("Seconds")}
    hint = _("Added to the times as sent, such as -3. With 0 they are trusted.")
    return [
        Field("offset", _("Clock offset"), "number", is_required, hint),
        Field("unit", _("Unit"), choices=units),
    ]


def _boot() -> int | None:
    return params.number("boot", 0, 0, 2**64 - 1) if params.text("boot") else None


def _choice() -> Choice:
    screen_id = params.text("screen").strip() or None
    return Choice(params.text("cause") or None, screen_id, _boot(), *params.open_period())


def _offset_ms() -> int | None:
    if not (text := params.text("offset").strip()):
        return None
    unit_ms = _UNIT_MS[params.choice("unit", _UNIT_MS)]
    if not re.fullmatch(r"[-+]?[0-9]+", text) or abs(int(text)) * unit_ms > _MAX_OFFSET_MS:
        abort(400, _("An offset is a whole number, such as -3, of up to a hundred years."))
    return int(text) * unit_ms
