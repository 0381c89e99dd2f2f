"""Which screens would be locked out if a token key were retired."""

from typing import Any

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.ingest.tokens import KEY_HEADER
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)


def dependents(warehouse: Warehouse, key_number: int) -> list[dict[str, Any]]:
    """Those whose last upload used it, and the active ones that have sent none that is still kept."""
    heard = {row["screen_id"]: row for row in warehouse.rows(SQL["last_uploads"], header=KEY_HEADER)}
    today = days.today(warehouse.zone)
    screens = [
        {
            "screen_id": screen_id,
            "uses_key": "yes",
            "last_upload": row["last_upload"].astimezone(warehouse.zone),
        }
        for screen_id, row in heard.items()
        if row["key_number"] == key_number
    ]
    screens += [
        {"screen_id": screen_id, "uses_key": "unknown", "last_upload": None}
        for screen_id, screen in terms.screens(warehouse, terms.current_version(warehouse)).items()
        if screen_id not in heard and today <= min(screen.last_day, screen.active_until)
    ]
    return sorted(screens, key=lambda row: row["screen_id"])
