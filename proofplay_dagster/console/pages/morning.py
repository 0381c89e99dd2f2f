"""The morning check, and the lists behind it."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

from flask import Blueprint, render_template

from proofplay_dagster import days
from proofplay_dagster.billing import closes
from proofplay_dagster.catalog import history
from proofplay_dagster.console import params
from proofplay_dagster.console.query_cache import Pending, View
from proofplay_dagster.console.state import console, view
from proofplay_dagster.gaps import overview
from proofplay_dagster.gaps.reading import STALL_MS
from proofplay_dagster.operations import status
from proofplay_dagster.operations.recovery import set_aside
from proofplay_dagster.reports import pacing
from proofplay_dagster.rows import Row
from proofplay_dagster.warehouse.client import Warehouse

pages = Blueprint("morning", __name__)

_IN_TROUBLE = pacing.STATUSES[: pacing.STATUSES.index("first_day")]
_SHOWN_LINES = 500


def figures(own: View, warehouse: Warehouse) -> dict[str, Any]:
    """Each is None until it has been worked out."""
    today = days.today(warehouse.zone)
    wanted: dict[str, tuple[Any, ...]] = {
        "paced": (own.books(), pacing.report, today, today),
        "silent": (own.gaps(), _silent_venues),
        "reasons": (own.batch(), _set_aside_reasons),
    }
    for figure in wanted.values():
        own.begin(*figure)
    found = {name: own.recent(*figure) for name, figure in wanted.items()}
    as_of_ms = min((dated.as_of_ms for dated in found.values() if dated), default=None)
    return {"as_of": as_of_ms, **{name: dated and dated.value for name, dated in found.items()}}


@pages.get("/")
def check() -> str:
    own = view()
    own.begin(own.live(), _status)
    found = figures(own, console().warehouse)
    system = own.peek(own.live(), _status)
    through = system.figures.get("summarized_through") if system else None
    age = days.now(console().warehouse.zone) - through if through else None  # type: ignore[operator]
    is_late = age is None or age > timedelta(milliseconds=STALL_MS)
    paced = found.pop("paced")
    found["mapped"], found["venues"] = found.pop("silent") or (None, None)
    found["behind"] = paced and [row for row in paced.rows if row["status"] in _IN_TROUBLE]
    return render_template("morning.html", system=system, age=age, is_late=is_late, **found)


@pages.get("/silent")
def silent() -> str:
    if not (found := view().recent(view().gaps(), _silent_venues)):
        raise Pending
    mapped, venues = found.value
    page = params.page(params.matching(venues, "venue", "city"), 25)
    return render_template("silent.html", venues=page, mapped=mapped)


@pages.get("/set-aside")
def set_aside_lines() -> str:
    choice = set_aside.Choice(params.text("reason") or None, params.text("screen") or None)
    batch = view().state["batch"]
    return render_template(
        "set_aside.html",
        choice=choice,
        reasons=view().get(view().batch(), _set_aside_reasons),
        lines=params.page(view().get(batch, set_aside.lines, choice, _SHOWN_LINES)),
        most=_SHOWN_LINES,
    )


@pages.get("/activity")
def activity() -> str:
    warehouse = console().warehouse
    entries = [
        (days.instant(row["at_ms"], warehouse.zone), row["author"], row["action"], row["subject"])
        for row in console().store.changes()
    ]
    entries += [
        (row["loaded_at"], row["author"], "catalog_load", row["source"])
        for row in view().get(view().state["version"], history.versions)
    ]
    entries += [
        (own.closed_at, own.closed_by, "month_close", str(own.month)) for own in closes.ledger(warehouse)
    ]
    return render_template("activity.html", entries=params.page(sorted(entries, reverse=True)))


def _status(warehouse: Warehouse) -> status.Status:
    return status.assess(warehouse.home)


def _silent_venues(warehouse: Warehouse) -> tuple[overview.Silences, list[Row]]:
    silences, by_venue = overview.silent_screens(warehouse), defaultdict(list)
    for screen in silences.screens:
        by_venue[screen.venue, screen.city].append(screen)
    venues: list[Row] = [
        {
            "venue": venue,
            "city": city,
            "screens": screens,
            "since": min(screen.since for screen in screens),
            "money": sum(screen.estimated_money for screen in screens),
        }
        for (venue, city), screens in by_venue.items()
    ]
    return silences, sorted(venues, key=lambda venue: -venue["money"])


def _set_aside_reasons(warehouse: Warehouse) -> list[Row]:
    by_reason = defaultdict(list)
    for row in set_aside.totals(warehouse, set_aside.Choice()):
        by_reason[row["reason"]].append(row)
    reasons: list[Row] = [
        {
            "reason": reason,
            "lines": sum(row["lines"] for row in rows),
            "screens": len(rows),
            "last_received": max(row["last_received"] for row in rows),
        }
        for reason, rows in by_reason.items()
    ]
    return sorted(reasons, key=lambda reason: -reason["lines"])
