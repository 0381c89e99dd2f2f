"""How far a report can be relied on."""

from dataclasses import dataclass
from datetime import date, datetime

from proofplay_dagster.pipeline.checks import freshness
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)


@dataclass(frozen=True)
class Standing:
    timezone: str
    data_through: datetime | None  # When the newest upload in the summaries was received.
    provisional: bool  # Some day is in an open month, or has summaries that await a refresh.


def assess(warehouse: Warehouse, first: date, last: date) -> Standing:
    """Call this before reading a report's figures, so that they are at least as fresh as it says."""
    fresh = freshness.of_reports(warehouse)
    is_open = not warehouse.value(SQL["is_closed"], day=last)
    is_stale = any(first <= day <= last for day in fresh.stale_days)
    return Standing(warehouse.zone.key, fresh.summarized_through, is_open or is_stale)
