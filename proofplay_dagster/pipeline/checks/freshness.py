"""How far the warehouse and its summaries are behind the broker."""

from dataclasses import dataclass
from datetime import date, datetime

from proofplay_dagster import days
from proofplay_dagster.broker.interface import Reader
from proofplay_dagster.pipeline.importing import batches, raw
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)


@dataclass(frozen=True)
class Waiting:
    """What has been accepted from the players, but is not in `plays` yet."""

    uploads: int  # In the broker.
    oldest_seconds: float  # Since the oldest of them was received.
    batches: int  # Out of the broker, but left halfway.


@dataclass(frozen=True)
class Freshness:
    imported_through: datetime | None  # When the newest upload in `plays` was received.
    summarized_through: datetime | None  # Likewise for the summaries.
    stale_days: list[date]


def waiting(warehouse: Warehouse, reader: Reader) -> Waiting:
    lag = reader.lag(raw.position(warehouse))
    progress = batches.progress(warehouse)
    oldest_ms = days.now_ms() - lag.oldest_received_ms if lag.oldest_received_ms is not None else 0
    return Waiting(lag.uploads, max(oldest_ms, 0) / 1000, progress.stored - progress.loaded)


def of_reports(warehouse: Warehouse) -> Freshness:
    row = warehouse.row(SQL["received_through"])
    imported, summarized = (
        days.instant(row[name], warehouse.zone) if row[name] else None for name in ("imported", "summarized")
    )
    return Freshness(imported, summarized, watermarks.stale_days(warehouse))
