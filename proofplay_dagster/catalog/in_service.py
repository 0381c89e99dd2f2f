"""The screens that need a player, for tokens and enrolment codes."""

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse


def screens(warehouse: Warehouse, places: Places = ANYWHERE) -> list[terms.Screen]:
    """Those in `places` that are active today or will be, by id. Refuses a name that is not one of them."""
    version, today = terms.current_version(warehouse), days.today(warehouse.zone)
    Places(venues=places.venues, cities=places.cities).check(warehouse, version)
    active = {
        screen_id: screen
        for screen_id, screen in terms.screens(warehouse, version).items()
        if today <= min(screen.last_day, screen.active_until)
    }
    if unknown := [screen_id for screen_id in places.screens if screen_id not in active]:
        raise ProofplayError(
            phrase(
                "Screen %(screen)s is not in the catalogue, or is no longer active.", screen=repr(unknown[0])
            )
        )
    return [
        screen
        for screen in map(active.__getitem__, sorted(set(places.screens) or active))
        if screen.venue in (places.venues or [screen.venue])
        and screen.city in (places.cities or [screen.city])
    ]
