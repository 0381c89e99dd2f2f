"""The ledger of closed months."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.months import Month

SQL = statements(__file__)

# The books share the catalogue's lock, so that no term changes in a month while it is being closed.
WRITER = "catalog"

# What becomes of billable plays from before the first closed month. Empty if nobody has been asked.
Earlier = Literal["bill", "settled", ""]


@dataclass(frozen=True)
class Close:
    """The invoices of `month` count the lines up to `batch`, under `catalog_version` and `rules`."""

    month: Month
    batch: int
    catalog_version: int
    earlier: Earlier
    closed_by: str
    closed_at: datetime
    rules: int


def ledger(warehouse: Warehouse) -> list[Close]:
    """Every close, earliest first. Their months follow one another."""
    return [
        Close(Month(row.pop("month")), closed_at=row.pop("closed_at").astimezone(warehouse.zone), **row)
        for row in warehouse.rows(SQL["ledger"])
    ]


def find(warehouse: Warehouse, month: Month) -> Close | None:
    return next((close for close in ledger(warehouse) if close.month == month), None)


def require(warehouse: Warehouse, month: Month) -> Close:
    """A month's close. Refuses a month that is not closed."""
    if not (close := find(warehouse, month)):
        raise ProofplayError(
            f"{month} is not closed, so it has no invoices. See `proofplay invoice preview {month}`."
        )
    return close


def last_closed_day(warehouse: Warehouse) -> date | None:
    """The last day of the last closed month. It stays so for as long as the caller holds `WRITER`."""
    closes = ledger(warehouse)
    return closes[-1].month.last_day if closes else None
