"""What a first import fixes for the later ones, because the same rows would otherwise count again.

A screen is tied to the zone in which its logs were read, a Broadsign frame to its first player, and a
player that became a screen of its own to that screen.
"""

from collections import ChainMap
from collections.abc import MutableMapping
from functools import cached_property
from zoneinfo import ZoneInfo

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.files.screen_rows import ScreenRows
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

TieMap = MutableMapping[tuple[str, str], str]  # By kind and subject, as in `import_ties`.


class Ties:
    def __init__(self, warehouse: Warehouse, default_zone: ZoneInfo | None = None) -> None:
        screens = terms.screens(warehouse, terms.current_version(warehouse))
        self.default_zone = (default_zone or warehouse.zone).key
        self.notes: set[str] = set()  # For the user, on rows that did not go to the screen asked for.
        self._warehouse = warehouse
        self._catalogued = {screen_id: screen.timezone for screen_id, screen in screens.items()}
        self._saved: TieMap = {
            (row["kind"], row["subject"]): row["value"] for row in warehouse.rows(SQL["ties"])
        }
        self._unsaved: TieMap = {}

    def zone(self, rows: ScreenRows) -> str:
        """The zone in which to read the rows: the screen's in the catalogue, else the default."""
        return (
            self.default_zone if rows.is_from_cms else self._catalogued.get(rows.screen_id, self.default_zone)
        )

    def screen_zones(self) -> dict[str, str]:
        """The zone of each screen that has one: that of its first import, else the catalogue's."""
        return self._catalogued | {
            screen: zone for (kind, screen), zone in self._saved.items() if kind == "zone"
        }

    def apply(self, part: list[ScreenRows], by_player: bool) -> list[ScreenRows]:
        """The rows under their final screens. Raises, and ties nothing, if any would count again."""
        ties = ChainMap({}, self._unsaved, self._saved)
        placed = [self._placed(rows, by_player, ties) for rows in part]
        for rows in placed:
            if rows.screen_id and rows.set_aside_as != "second_player":
                self._tie_zone(rows, ties)
        self._unsaved.update(ties.maps[0])
        return placed

    def save(self, writer: Warehouse, import_id: int) -> None:
        """Call it before the rows' uploads are stored, so that no line stands without its ties."""
        rows = [
            {"kind": kind, "subject": subject, "value": value, "import_id": import_id}
            for (kind, subject), value in self._unsaved.items()
        ]
        writer.insert("import_ties", pa.Table.from_pylist(rows))
        self._saved.update(self._unsaved)
        self._unsaved = {}

    def _tie_zone(self, rows: ScreenRows, ties: TieMap) -> None:
        zone = self.zone(rows)
        if (first := ties.get(key := ("cms_zone" if rows.is_from_cms else "zone", rows.screen_id))) is None:
            ties[key] = zone
        elif first != zone:
            is_catalogued = rows.screen_id in self._catalogued and not rows.is_from_cms
            way = "Set its timezone in the catalogue" if is_catalogued else "Give --timezone"
            raise ProofplayError(
                f"screen {rows.screen_id} was first imported in {first}. In {zone} its plays would shift and "
                f"count again. {way} as {first}, or `proofplay void import` the earlier imports."
            )

    def _placed(self, rows: ScreenRows, by_player: bool, ties: TieMap) -> ScreenRows:
        frame, player = rows.screen_id, rows.player
        if not (frame and player):
            return rows
        first_player = ties.get(("frame_player", frame))
        if first_player == player:
            if by_player:
                self.notes.add(f"Player {player} was first imported as the screen {frame}, and stays so.")
            return rows
        if by_player or ("player_screen", player) in ties:
            self._check_not_imported_as_frame(rows)
            if not by_player:
                self.notes.add(f"Player {player} was first imported as a screen of its own, and stays so.")
            return rows._replace(screen_id=ties.setdefault(("player_screen", player), player))
        if first_player is None:
            ties["frame_player", frame] = player
            return rows
        self.notes.add(
            f"Frame {frame} is the screen of player {first_player}, so the rows of player {player} are set "
            f"aside. Add {player} to the catalogue as a screen, and import again with --screen-from player."
        )
        return rows._replace(screen_id=player, set_aside_as="second_player")

    def _check_not_imported_as_frame(self, rows: ScreenRows) -> None:
        if (last_ms := self._frames_without_players.get(rows.screen_id)) is None:
            return
        last = days.instant(last_ms, ZoneInfo(self._saved.get(("zone", rows.screen_id), self.default_zone)))
        if days.instant(rows.first_wall_ms, ZoneInfo("UTC")).replace(tzinfo=last.tzinfo) <= last:
            raise ProofplayError(
                f"frame {rows.screen_id} was imported as one screen up to {last:%Y-%m-%d %H:%M}. Its plays "
                f"would count again as player {rows.player}'s. Only later files can be read by player."
            )

    @cached_property
    def _frames_without_players(self) -> dict[str, int]:
        """The last end among each frame's lines from release 0.1.0, which did not record their players."""
        return {row["frame"]: row["last_ms"] for row in self._warehouse.rows(SQL["frames_without_players"])}
