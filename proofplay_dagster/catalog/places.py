"""Narrowing a report to some screens, venues or cities."""

import difflib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import reduce
from typing import Any

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.language import N_
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

CONDITION = SQL["condition"]  # On `screen_id`, `venue` and `city`. Send it with `Places.values`.

_UNKNOWN = {
    "venue": N_("No screen in the catalogue has the venue %(name)s.%(hint)s"),
    "venue_type": N_("No screen in the catalogue has the venue type %(name)s.%(hint)s"),
    "city": N_("No screen in the catalogue has the city %(name)s.%(hint)s"),
    "tag": N_("No screen in the catalogue has the tag %(name)s.%(hint)s"),
}


@dataclass(frozen=True)
class Places:
    """A screen must be in each list that is not empty. False when all are.

    An empty name stands for the screens that have no venue, or no city.
    """

    screens: tuple[str, ...] = ()
    venues: tuple[str, ...] = ()
    cities: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.facts())

    def __str__(self) -> str:
        """A phrase to follow a noun, with its own space."""
        templates = {
            "screens": N_("screens: %(names)s"),
            "venues": N_("venues: %(names)s"),
            "cities": N_("cities: %(names)s"),
        }
        parts = (phrase(templates[kind], names=names) for kind, names in self.facts().items())
        text = (
            reduce(lambda one, other: phrase("%(one)s; %(other)s", one=one, other=other), parts)
            if self
            else ""
        )
        return text and phrase(" (%(places)s)", places=text)

    def facts(self) -> dict[str, str]:
        return {kind: ", ".join(names) for kind, names in asdict(self).items() if names}

    def values(self) -> dict[str, Any]:
        return {kind: list(names) for kind, names in asdict(self).items()}

    def check(self, warehouse: Warehouse, version: int) -> None:
        """Refuse a place that nothing is known of, so that a typo does not read as "nothing ran there"."""
        unknown = list(self.screens)
        for sql in (SQL["unlisted_screens"], SQL["unheard_screens"]):
            unknown = unknown and warehouse.query(sql, version=version, screens=unknown)["id"].to_pylist()
        if unknown:
            raise ProofplayError(
                phrase(
                    "Screen %(screen)s is not in the catalogue and has sent no lines.",
                    screen=repr(unknown[0]),
                )
            )
        if not (self.venues or self.cities):
            return
        known = warehouse.row(SQL["names"], version=version)
        for kind, names in (("venue", self.venues), ("city", self.cities)):
            for name in filter(None, names):
                if name not in known[kind]:
                    raise ProofplayError(describe_unknown(kind, name, known[kind]))


ANYWHERE = Places()


def describe_unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Says that no screen has this venue, venue type, city or tag, and suggests the nearest known one."""
    folded = {other.casefold(): other for other in known}
    near = difflib.get_close_matches(name.casefold(), folded, n=1)
    hint = phrase(" Did you mean %(name)s?", name=repr(folded[near[0]])) if near else ""
    return phrase(_UNKNOWN[kind], name=repr(name), hint=hint)
