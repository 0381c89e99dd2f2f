"""Narrowing a report to some screens, venues or cities."""

import difflib
from dataclasses import asdict, dataclass
from typing import Any

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

CONDITION = SQL["condition"]  # On `screen_id`, `venue` and `city`. Send it with `Places.values`.


@dataclass(frozen=True)
class Places:
    """A screen must be in each list that is not empty. False when all are."""

    screens: tuple[str, ...] = ()
    venues: tuple[str, ...] = ()
    cities: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.facts())

    def __str__(self) -> str:
        """To follow a noun, with its own space."""
        return f" ({'; '.join(f'{kind}: {names}' for kind, names in self.facts().items())})" if self else ""

    def facts(self) -> dict[str, str]:
        return {kind: ", ".join(names) for kind, names in asdict(self).items() if names}

    def values(self) -> dict[str, Any]:
        return {kind: list(names) for kind, names in asdict(self).items()}

    def check(self, warehouse: Warehouse, version: int) -> None:
        """Refuse a place that nothing is known of, lest a typo read as "nothing ran there"."""
        unknown = list(self.screens)
        for sql in (SQL["unlisted_screens"], SQL["unheard_screens"]):
            unknown = unknown and warehouse.query(sql, version=version, screens=unknown)["id"].to_pylist()
        if unknown:
            raise ProofplayError(f"Screen {unknown[0]!r} is not in the catalogue and has sent no lines.")
        if not (self.venues or self.cities):
            return
        known = warehouse.row(SQL["names"], version=version)
        for kind, names in (("venue", self.venues), ("city", self.cities)):
            for name in names:
                if name not in known[kind]:
                    folded = {other.casefold(): other for other in known[kind]}
                    near = difflib.get_close_matches(name.casefold(), folded, n=1)
                    hint = f" Did you mean {folded[near[0]]!r}?" if near else ""
                    raise ProofplayError(f"No screen in the catalogue has the {kind} {name!r}.{hint}")


ANYWHERE = Places()
