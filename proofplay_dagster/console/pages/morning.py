"""The morning check, and the lists behind it."""

from collections import defaultdict
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

from flask import Blueprint, render_template

from proofplay_dagster import days
from proofplay_dagster.console import ledgers, params
from proofplay_dagster.console.query_cache import NotReady, View
from proofplay_dagster.console.state import console, today, view
from proofplay_dagster.gaps import overview
from proofplay_dagster.gaps.reading import STALL_MS
from proofplay_dagster.operations import status
from proofplay_dagster.operations.recovery import set_aside
from proofplay_dagster.reports import pacing
from proofplay_dagster.reports.report import Report
from proofplay_dagster.rows import Row
from proofplay_dagster.warehouse.client import Warehouse

pages = Blueprint("morning", __name__)

_IN_TROUBLE = pacing.STATUSES[: pacing.STATUSES.index("first_day")]
_SHOWN_LINES = 500


def figures(cached: View, warehouse: Warehouse) -> dict[str, Any]:
    """The morning check's slow figures. Each is None until it has been worked out."""
    wanted: dict[str, tuple[Any, ...]] = {
        "paced": (cached.books(), pace_of_orders, days.today(warehouse.zone)),
        "down": (cached.gaps(), _venues_down),
        "reasons": (cached.batch(), _set_aside_reasons),
    }
    for figure in wanted.values():
        cached.begin(*figure)
    results = {name: cached.recent(*figure) for name, figure in wanted.items()}
    as_of_ms = min((dated.as_of_ms for dated in results.values() if dated), default=None)
    return {"as_of": as_of_ms, **{name: dated and dated.value for name, dated in results.items()}}


@pages.get("/")
def check() -> str:
    view().begin(view().live(), system_status)
    shown = figures(view(), console().warehouse)
    system = view().peek(view().live(), system_status)
    through = system.figures.get("summarized_through") if system else None
    paced = shown.pop("paced")
    mapped, venues = shown.pop("down") or (None, None)
    return render_template(
        "morning.html",
        system=system,
        age=days.now(console().warehouse.zone) - through if isinstance(through, datetime) else None,
        stall=timedelta(milliseconds=STALL_MS),
        mapped=mapped,
        venues=venues,
        behind=paced and [row for row in paced.rows if row["status"] in _IN_TROUBLE and is_current(row)],
        held_links=console().links.held(),
        **shown,
    )


@pages.get("/silent")
def silent() -> str:
    if not (dated := view().recent(view().gaps(), _venues_down)):
        raise NotReady
    mapped, venues = dated.value
    page = params.page(params.matching(venues, "venue", "city", "screen_ids"), 25)
    sought_first = partial(sorted, key=lambda screen: not params.has(params.search(), [screen.screen_id]))
    return render_template("silent.html", venues=page, mapped=mapped, sought_first=sought_first)


@pages.get("/set-aside")
def set_aside_lines() -> str:
    choice = set_aside.Choice(params.text("reason") or None, params.text("screen") or None)
    return render_template(
        "set_aside.html",
        choice=choice,
        reasons=view().get(view().batch(), _set_aside_reasons),
        lines=params.page(view().get(view().state["batch"], set_aside.lines, choice, _SHOWN_LINES)),
        most=_SHOWN_LINES,
        day_of=_day_of_airing,
    )


@pages.get("/activity")
def activity() -> str:
    entries = ledgers.entries(console().warehouse, console().store)
    page = params.page(params.matching(entries, "author", "subject", "reason"))
    return render_template(
        "activity.html", entries=page, is_cut=len(entries) == ledgers.MAX_ENTRIES, most=ledgers.MAX_ENTRIES
    )


def system_status(warehouse: Warehouse) -> status.Status:
    return status.assess(warehouse.home)


def pace_of_orders(warehouse: Warehouse, day: date) -> Report:
    return pacing.report(warehouse, day, day, every_order=True)


def is_current(order: Row) -> bool:
    """Whether a row of pacing is in flight today, or still airs after its end."""
    return bool(order["starts_on"] <= today() <= order["ends_on"] or order["plays_after_end"])


def _day_of_airing(line: Row) -> date:
    """The day that a set-aside line claims or, if that is unreadable or cannot be right, of its arrival."""
    settings, arrived = console().home.settings, line["received_at"]
    start = "".join(line["text"].split(";")[5:6])
    if line["reason"] != "wrong_clock" and start.isdecimal():
        earliest_ms = days.start_ms(settings.first_day, settings.timezone)
        if earliest_ms <= int(start) <= arrived.timestamp() * 1000:
            return days.instant(int(start), settings.timezone).date()
    day: date = arrived.date()
    return day


def _venues_down(warehouse: Warehouse) -> tuple[overview.Silences, list[Row]]:
    """The venues with screens that are silent or that only send heartbeats, the most money first."""
    silences, by_venue = overview.silent_screens(warehouse), defaultdict(list)
    dark = overview.dark_screens(warehouse).screens
    dark_ids = {screen.screen_id for screen in dark}
    for screen in (*silences.screens, *dark):
        by_venue[screen.venue, screen.city].append(screen)
    venues: list[Row] = [
        {
            "venue": venue,
            "city": city,
            "screens": screens,
            "screen_ids": "\n".join(screen.screen_id for screen in screens),
            "dark": {screen.screen_id for screen in screens} & dark_ids,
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
