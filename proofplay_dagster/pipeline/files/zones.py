"""The zone of each screen's local times."""

from collections.abc import Iterable
from zoneinfo import ZoneInfo

import pyarrow as pa

from proofplay_dagster.catalog import terms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

WRITER = "files"  # Of `source_zones`, from the reading of a file to its raw uploads.


class Zones:
    """The catalogue's zone, else `default`, else the network's."""

    def __init__(self, warehouse: Warehouse, default: ZoneInfo | None = None) -> None:
        screens = terms.screens(warehouse, terms.current_version(warehouse))
        self.default = (default or warehouse.zone).key
        self._listed = {screen_id: screen.timezone for screen_id, screen in screens.items()}
        self._first = {row["screen_id"]: row["timezone"] for row in warehouse.rows(SQL["stored"])}
        self._unsaved: dict[str, str] = {}

    def of(self, screen_id: str) -> str:
        return self._listed.get(screen_id, self.default)

    def settled(self) -> dict[str, str]:
        """The screens that have a zone of their own. The one of a first import wins."""
        return self._listed | self._first

    def fix(self, screen_ids: Iterable[str]) -> None:
        """Tie these screens to their zones from now on. Raises if one is tied to another."""
        zones = {screen_id: self.of(screen_id) for screen_id in screen_ids if screen_id}
        for screen_id, zone in zones.items():
            if (first := self._first.get(screen_id, zone)) != zone:
                way = "Set its timezone in the catalogue" if screen_id in self._listed else "Give --timezone"
                raise ProofplayError(
                    f"screen {screen_id} was first imported in {first}. In {zone} its plays would shift and "
                    f"count again. {way} as {first}."
                )
        self._unsaved |= {name: zone for name, zone in zones.items() if name not in self._first}

    def save(self, warehouse: Warehouse) -> None:
        """Call it before the screens' uploads are stored, as the only `WRITER`."""
        rows = {"screen_id": list(self._unsaved), "timezone": list(self._unsaved.values())}
        warehouse.insert("source_zones", pa.table(rows))
        self._first |= self._unsaved
        self._unsaved = {}
