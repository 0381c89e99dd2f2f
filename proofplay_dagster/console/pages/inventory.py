"""The screens and their buildings: the fleet, the time that is free to sell, and what venues are owed."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta

from flask import Blueprint, Response, abort, render_template, request

from proofplay_dagster.catalog.places import ANYWHERE
from proofplay_dagster.catalog.terms import FOREVER
from proofplay_dagster.console import downloads, listing, params
from proofplay_dagster.console.language import _, reader
from proofplay_dagster.console.query_cache import View
from proofplay_dagster.console.state import console, today, view
from proofplay_dagster.reports import availability, screens, venues
from proofplay_dagster.reports.pdf import statements
from proofplay_dagster.rows import Row

pages = Blueprint("inventory", __name__)

_BY_PLACE = {
    "city": ["city"],
    "venue": ["venue", "city"],
    "venue_type": ["venue_type"],
    "package": ["package"],
    "screen": ["screen_id", "venue", "city"],
}


@pages.get("/availability")
def available() -> str | Response:
    """By default, next week."""
    first = params.day("from") or _next_monday(today())
    last = params.open_period()[1] or min(first + timedelta(days=6), FOREVER)
    first, by = min(first, last), params.choice("by", (*_BY_PLACE, "day", "hour", "hour_of_week"))
    outlook = listing.fetch(view().books(), availability.look_ahead, first, last, params.places())
    listed = report = availability.broken_down(outlook, by)
    if by in _BY_PLACE:
        freest = sorted(report.rows, key=lambda row: -row["free_seconds"])
        listed = listing.searched(replace(report, rows=freest), *_BY_PLACE[by])
    if "xlsx" in request.args:
        return downloads.report(listed, f"availability-{first}-{last}")
    rows = params.page(listed.rows, 168 if by == "hour_of_week" else 50)
    return render_template("availability.html", report=report, rows=rows, first=first, last=last, by=by)


def work_ahead(cached: View, day: date) -> None:
    first = _next_monday(day)
    cached.peek(cached.books(), availability.look_ahead, first, first + timedelta(days=6), ANYWHERE)


def _next_monday(day: date) -> date:
    return day + timedelta(days=7 - day.weekday())


@pages.get("/fleet")
def fleet() -> str | Response:
    report = listing.fetch((view().batch(), view().state["version"]), screens.report, params.places())
    lists: dict[str, Callable[[Row], object]] = {
        "all": lambda row: True,
        "unheard": lambda row: not row["last_contact"],
        "backlog": lambda row: row["backlog_lines"],
        "clock": lambda row: row["clock_is_wrong"] or row["held_lines"],
        "unlisted": lambda row: not row["listed"],
    }
    by = params.choice("by", lists)
    rows = sorted(filter(lists[by], report.rows), key=_last_sign_of_life)
    listed = replace(report, rows=rows, total=report.total if by == "all" else {})
    listed = listing.searched(listed, "screen_id", "venue", "city")
    if "xlsx" in request.args:
        return downloads.report(listed, f"screens-{today()}")
    counts = {name: sum(1 for row in report.rows if belongs(row)) for name, belongs in lists.items()}
    return render_template("fleet.html", report=report, rows=params.page(listed.rows), by=by, counts=counts)


def _last_sign_of_life(screen: Row) -> float:
    """A screen that has stopped playing may still be uploading its backlog, so the older time counts."""
    times = (screen[name].timestamp() for name in ("last_contact", "last_line") if screen[name])
    return min(times) if screen["last_contact"] else 0


@pages.get("/months/<name>/venues")
def owed(name: str) -> str | Response:
    month = params.month(name)
    report = listing.fetch(view().books(month.last_day), venues.report, month)
    owners = venues.by_owner(report, month)
    if (owner := request.args.get("owner")) is not None:
        if owner not in owners:
            abort(404, _("That owner has no statement in this month. Choose one from the month's list."))
        report, owners = owners[owner], {owner: owners[owner]}
    file_name = "-".join(filter(None, ["venues", str(month), owner]))
    if "pdf" in request.args:
        with downloads.slot():
            pdf = statements.render_owners(owners, month, venues.issuer(console().warehouse, month), reader())
        return downloads.content(pdf, f"{file_name}.pdf")
    listed = listing.searched(report, "venue", "city", "owner")
    if "xlsx" in request.args:
        return downloads.report(listed, file_name)
    owner_of = {(row["venue"], row["city"]): key for key, each in owners.items() for row in each.rows}
    return render_template(
        "venues.html", month=month, report=report, rows=params.page(listed.rows), owner_of=owner_of
    )
