"""The ledger of corrections."""

from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.corrections import Correction as Correction
from proofplay_verify.corrections import Kind as Kind

SQL = statements(__file__)


def ledger(warehouse: Warehouse) -> list[Correction]:
    """Every correction, earliest first, withdrawn or not."""
    return [
        Correction(made_at=row.pop("made_at").astimezone(warehouse.zone), **row)
        for row in warehouse.rows(SQL["ledger"])
    ]


def withdrawals(corrections: list[Correction]) -> dict[int, int]:
    """For each withdrawn correction, the number of its withdrawal."""
    return {each.withdraws: each.number for each in corrections if each.withdraws}
