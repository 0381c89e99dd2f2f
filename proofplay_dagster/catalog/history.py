"""Who changed what in the catalogue, when, and from which day."""

from collections.abc import Mapping
from typing import Any

from proofplay_dagster.catalog.terms import BEGINNING
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)


def versions(warehouse: Warehouse) -> list[dict[str, Any]]:
    """Each version, with how many entries it added, changed and removed."""
    return [_local(warehouse, row) for row in warehouse.rows(SQL["versions"])]


def changes(
    warehouse: Warehouse, *, version: int = 0, order_id: str = "", screen_id: str = ""
) -> list[dict[str, Any]]:
    """Each term that changed, narrowed by whichever arguments are given."""
    rows = warehouse.rows(SQL["changes"], version=version, order_id=order_id, screen_id=screen_id)
    return [shown(_local(warehouse, row)) for row in rows]


def shown(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row of a plan or of the history for people. `effective` is None for "from the beginning"."""
    kept = {name: value for name, value in row.items() if name not in ("first_day", "alters_verdicts")}
    return {
        **kept,
        "item": row["item"] or None,
        "effective": None if row["first_day"] == BEGINNING else row["first_day"],
    }


def _local(warehouse: Warehouse, row: dict[str, Any]) -> dict[str, Any]:
    return {**row, "loaded_at": row["loaded_at"].astimezone(warehouse.zone)}
