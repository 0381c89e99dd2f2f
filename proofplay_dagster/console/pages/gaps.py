"""The gap map, one screen's day, and one line's trace."""

from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from flask import Blueprint, render_template

from proofplay_dagster import days
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.console import heat, params
from proofplay_dagster.console.pages.morning import system_status
from proofplay_dagster.console.state import console, today, view
from proofplay_dagster.gaps import reading
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.operations.recovery import trace
from proofplay_dagster.reports import gaps, lines
from proofplay_dagster.rows import Row
from proofplay_dagster.warehouse.client import Warehouse

pages = Blueprint("gaps", __name__)

TIMELINE_CELL_MS = 300_000
LINES_A_PAGE = 100

_CELL_HOURS = {"2": 1, "1": 1, "7": 1, "31": 6}  # By the number of days shown. The first is the default.


@pages.get("/gaps")
def heat_map() -> str:
    span, last = params.choice("days", _CELL_HOURS), params.day("to") or today()
    first = last - timedelta(days=int(span) - 1)
    kind, cell_ms = params.choice("kind", ("", *KINDS)), _CELL_HOURS[span] * days.HOUR_MS
    drawn = view().get(view().gaps(), heat.read, first, last, params.places(), cell_ms, kind)
    shown = params.page(drawn.matching(kind, params.search()), 40)
    return render_template(
        "gaps.html",
        heat=drawn,
        screens=replace(shown, rows=drawn.rows(shown.rows)),
        first=first,
        last=last,
        newest=view().newest_day,
        span=int(span),
        kind=kind,
        cell=timedelta(hours=_CELL_HOURS[span]),
    )


@pages.get("/screen")
def screen() -> str:
    screen_id, day = params.text("id"), params.day("day") or today()
    batch = view().state["batch"]
    mapped = view().gaps(), _timeline_and_gaps, screen_id, day
    uploads = batch, lines.uploads, screen_id, day, batch
    view().begin(*mapped)
    view().begin(*uploads)
    listed = page_of_lines(day, batch, view().state["version"], (screen_id,), None)
    timeline, its_gaps = view().peek(*mapped) or (None, None)
    return render_template(
        "screen.html",
        screen_id=screen_id,
        day=day,
        cell=timedelta(milliseconds=TIMELINE_CELL_MS),
        heat=timeline,
        gaps=its_gaps,
        uploads=view().peek(*uploads),
        **listed,
    )


def _timeline_and_gaps(warehouse: Warehouse, screen_id: str, day: date) -> tuple[heat.Heat, list[Row]]:
    gap_map = reading.read(warehouse, day, day, Places(screens=(screen_id,)))
    return heat.draw(warehouse, gap_map, TIMELINE_CELL_MS), gaps.listed(warehouse, gap_map)


@pages.get("/line")
def line() -> str:
    screen_id, ms = params.text("screen"), params.number("at", days.now_ms(), days.DAY_MS, 2**42)
    moment = days.instant(ms, console().warehouse.zone)
    inputs = view().books(), view().state["batch"]
    traces = view().get(inputs, trace.at, screen_id, moment)
    # The line that was clicked comes first, then whatever ran at the same moment.
    traces = sorted(traces, key=lambda line: line["start"] != moment)
    elsewhere = None if traces else lines_elsewhere((screen_id,), moment.date(), is_empty=True)
    return render_template(
        "line.html", screen_id=screen_id, moment=moment, traces=traces, elsewhere=elsewhere
    )


def page_of_lines(
    day: date, batch: int, version: int, screen_ids: tuple[str, ...], order_id: str | None
) -> dict[str, Any]:
    """What `lines.html` shows: the page that the request asks for, from the hour that it asks for."""
    hour, number = params.number("hour", 0, 0, 23), params.number("lines", 1, 1, 1000)
    asked = lines.Stretch(day, screen_ids, order_id, hour, (number - 1) * LINES_A_PAGE, LINES_A_PAGE)
    view().begin(view().batch(), lines.set_aside, screen_ids, day)
    judged = view().peek(None, lines.judged, asked, batch, version)  # The batch and version fix them.
    return {
        "hour": hour,
        "lines": judged and params.Page(judged[0], number, LINES_A_PAGE, judged[1], "lines"),
        "elsewhere": judged and lines_elsewhere(screen_ids, day, is_empty=not judged[0]),
    }


def lines_elsewhere(screen_ids: tuple[str, ...], day: date, is_empty: bool) -> dict[str, Any]:
    """The screens' lines that are set aside and, if a page has none to list, what waits in the broker."""
    return {
        "held": view().peek(view().batch(), lines.set_aside, screen_ids, day),
        "system": view().peek(view().live(), system_status) if is_empty else None,
    }
