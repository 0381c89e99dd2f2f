"""Enrolment: which screens' players have enrolled, and one-time codes for the others."""

import csv
import io

from flask import Blueprint, Response, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from proofplay_dagster.catalog import in_service
from proofplay_dagster.console import downloads, params
from proofplay_dagster.console.language import _
from proofplay_dagster.console.state import console, today, view
from proofplay_dagster.ingest.enrolment import DEFAULT_HOURS, MAX_HOURS, Enrolment
from proofplay_dagster.operations import enrolling
from proofplay_dagster.rows import Row, csv_cell

pages = Blueprint("enrolment", __name__)

_LISTS = {"all": None, "new": False, "enrolled": True}


@pages.get("/enrolment")
def screens() -> str:
    active = view().get((view().state["version"], today()), in_service.screens)
    rows = enrolling.states(console().home, active)
    return render_template(
        "enrolment.html",
        rows=params.page(_listed(rows)),
        by=params.choice("by", _LISTS),
        counts={name: len(_of_list(rows, name)) for name in _LISTS},
        default_hours=DEFAULT_HOURS,
        max_hours=MAX_HOURS,
    )


@pages.post("/enrolment/codes")
def make_codes() -> str | Response:
    """For one screen, or for all that the list shows. The answer is the only place that has the codes."""
    rows = _states()
    if "screen" in request.form:
        chosen = [row for row in rows if row["screen_id"] == params.text("screen")]
    else:
        chosen = _listed(rows)
    hours = params.number("hours", DEFAULT_HOURS, 1, MAX_HOURS)
    codes = enrolling.codes_for(console().home, chosen, g.user.name, hours)
    if "csv" in request.form:
        text = io.StringIO()
        csv.writer(text).writerows([codes[0], *(map(csv_cell, code.values()) for code in codes)])
        return downloads.content(text.getvalue().encode("utf-8-sig"), f"codes-{today()}.csv")
    return render_template("enrolment_codes.html", codes=codes)


@pages.post("/enrolment/cancel")
def cancel() -> ResponseReturnValue:
    if "screen" in request.form:
        chosen = [params.text("screen")]
    else:
        chosen = [row["screen_id"] for row in _listed(_states())]
    cancelled = Enrolment(console().home).cancel(chosen, g.user.name)
    flash(_("Screens whose codes were cancelled: %(count)s.", count=len(cancelled)))
    return redirect(url_for(".screens", q=params.text("q") or None), 303)


@pages.post("/enrolment/undo")
def undo() -> ResponseReturnValue:
    Enrolment(console().home).undo(params.text("screen"), g.user.name, params.number("at", 0, 1, 10**15))
    flash(_("The enrolment is undone. Any lines that the earlier player sent meanwhile are set aside."))
    return redirect(url_for(".screens", q=params.text("screen")), 303)


def _states() -> list[Row]:
    return enrolling.states(console().home, in_service.screens(console().warehouse))


def _of_list(rows: list[Row], name: str) -> list[Row]:
    return [row for row in rows if _LISTS[name] in (None, bool(row["enrolled_at"]))]


def _listed(rows: list[Row]) -> list[Row]:
    return list(params.matching(_of_list(rows, params.choice("by", _LISTS)), "screen_id", "venue", "city"))
