"""The ledger of corrections."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

Kind = Literal["void_lines", "void_import", "clock_offset", "dismissal", "withdrawal"]


@dataclass(frozen=True)
class Correction:
    """The table `corrections` describes each field. Evidence files hold these, so the fields must stay."""

    number: int
    kind: Kind
    screen_id: str | None
    boot: str | None  # As text, since many readers of JSON would round it.
    first_day: date | None
    last_day: date | None
    import_id: int | None
    offset_ms: int | None
    withdraws: int | None
    lines: int
    author: str
    reason: str
    made_at: datetime
    batch: int
    last_batch: int


def ledger(warehouse: Warehouse) -> list[Correction]:
    """Every correction, earliest first, withdrawn or not."""
    return [
        Correction(made_at=row.pop("made_at").astimezone(warehouse.zone), **row)
        for row in warehouse.rows(SQL["ledger"])
    ]


def withdrawals(corrections: list[Correction]) -> dict[int, int]:
    """For each withdrawn correction, the number of its withdrawal."""
    return {each.withdraws: each.number for each in corrections if each.withdraws}
