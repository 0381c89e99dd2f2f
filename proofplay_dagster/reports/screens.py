"""The fleet: each screen's last contact, agent, backlog and clock, for `report screens`."""

from datetime import datetime
from string import Template
from typing import Any
from zoneinfo import ZoneInfo

from player_agent.protocol import AGENT_HEADER, BACKLOG_HEADER, CLOCK_HEADER
from proofplay_dagster import days
from proofplay_dagster.catalog import places as narrowing
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.gaps.entries import NO_DAY, NO_END_MS
from proofplay_dagster.ingest import receipt
from proofplay_dagster.pipeline.checks import freshness
from proofplay_dagster.reports.report import Report, summed
from proofplay_dagster.reports.standing import Standing
from proofplay_dagster.rows import Row
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)


def report(warehouse: Warehouse, places: Places = ANYWHERE) -> Report:
    """Every screen that is in the catalogue or has sent anything, by id. What is not known is None."""
    zone, version = warehouse.zone, terms.current_version(warehouse)
    places.check(warehouse, version)
    imported_through = freshness.of_reports(warehouse).imported_through
    stored = warehouse.rows(
        Template(SQL["screens"]).substitute(places=narrowing.CONDITION),
        version=version,
        today=days.today(zone),
        no_day=NO_DAY,
        no_end=NO_END_MS,
        agent_header=AGENT_HEADER,
        backlog_header=BACKLOG_HEADER,
        clock_header=CLOCK_HEADER,
        **places.values(),
    )
    rows = [_row(screen, zone) for screen in stored]
    return Report(
        phrase("Screens and their last contact"),
        Standing(zone.key, imported_through, provisional=True),
        rows,
        total=summed(rows, ("backlog_lines", "held_lines")),
        facts=dict(places.facts()),
        notes=[] if rows else [phrase("No such screen is in the catalogue or has sent anything.")],
        rare=("venue", "city", "held_lines"),
    )


def _row(screen: dict[str, Any], zone: ZoneInfo) -> Row:
    def instant(ms: int) -> datetime | None:
        return days.instant(ms, zone) if ms else None

    contact_ms = screen["contact_ms"]
    clock_ms = receipt.player_clock_ms({CLOCK_HEADER: screen["clock"]}, contact_ms)
    return {
        **{name: screen[name] for name in ("screen_id", "venue", "city", "listed")},
        "last_contact": instant(contact_ms),
        "last_line": instant(screen["last_line_ms"]),
        "agent": screen["agent"] or None,
        "backlog_lines": int(screen["backlog"]) if screen["backlog"].isdecimal() else None,
        "clock_ahead_seconds": None if clock_ms is None else round((clock_ms - contact_ms) / 1000),
        "clock_is_wrong": None if clock_ms is None else not receipt.agree(clock_ms, contact_ms),
        "held_lines": screen["held_lines"],
    }
