"""Enrolment codes for screens of the catalogue, for the command and the API alike."""

from proofplay_dagster.catalog import in_service
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.catalog.terms import Screen
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.enrolment import DEFAULT_HOURS, Enrolment
from proofplay_dagster.rows import Row
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse


def states(home: Home, screens: list[Screen]) -> list[Row]:
    """How far each screen is, with its venue and city."""
    rows = Enrolment(home).states(screen.screen_id for screen in screens)
    return [row | {"venue": each.venue, "city": each.city} for row, each in zip(rows, screens, strict=True)]


def codes(
    warehouse: Warehouse, places: Places, author: str, hours: float = DEFAULT_HOURS, only_new: bool = False
) -> list[Row]:
    """A code for each active screen in `places`, or only for those that have not enrolled."""
    rows = states(warehouse.home, in_service.screens(warehouse, places))
    wanted = [row for row in rows if not (only_new and row["enrolled_at"])]
    if rows and not wanted:
        raise ProofplayError(phrase("All of these screens have enrolled, so no code was made."))
    return codes_for(warehouse.home, wanted, author, hours)


def codes_for(home: Home, chosen: list[Row], author: str, hours: float) -> list[Row]:
    """`chosen` are rows of `states`."""
    if not chosen:
        raise ProofplayError(phrase("No active screen matches, so no code was made."))
    made = Enrolment(home).make_codes([row["screen_id"] for row in chosen], author, hours)
    return [
        code | {"venue": row["venue"], "city": row["city"]} for code, row in zip(made, chosen, strict=True)
    ]
