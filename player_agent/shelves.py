"""Where pieces are kept: on the card or, while it refuses them, in RAM."""

from __future__ import annotations

import errno
import logging
import zlib
from contextlib import suppress

from player_agent.folder import ITSELF, Folder, MemoryFolder, publish
from player_agent.pieces import Piece, PieceName

log = logging.getLogger("player_agent")

_GONE = ".gone"  # In RAM, for a file that a read-only card would not let go.


class Shelves:
    def __init__(self, card: Folder, ram: Folder) -> None:
        self._card, self._ram, self._heap = card, ram, MemoryFolder()
        self._off_card: dict[PieceName, Folder] = {}
        self._stuck: set[PieceName] = set()
        self.card_error: str | None = None

    def load(self) -> list[PieceName]:
        """The pieces that earlier runs left."""
        with suppress(OSError):
            self._card.sync(ITSELF)  # A crash may have left a seal that is visible but not yet durable.
        self._off_card = dict.fromkeys(entries(self._ram), self._ram)
        self._stuck = set(entries(self._ram, _GONE))
        on_card = entries(self._card)
        for entry in on_card:
            if entry in self._off_card:  # A crash came in the middle of its move.
                self._remove_from(self._off_card.pop(entry), entry.name)
        return [*(entry for entry in on_card if entry not in self._stuck), *self._off_card]

    def is_on_card(self, entry: PieceName) -> bool:
        return entry not in self._off_card

    def read(self, entry: PieceName) -> Piece:
        if entry in self._off_card:
            return Piece.decode(entry, zlib.decompress(self._off_card[entry].read(entry.name)))
        return Piece.decode(entry, self._card.read(entry.name))

    def put_on_card(self, piece: Piece) -> bool:
        try:
            publish(self._card, piece.entry.name, piece.encode())
        except OSError as error:
            if self.card_error is None:
                log.warning("The card refuses writes (%s). Lines are kept in RAM and still uploaded.", error)
            self.card_error = error.strerror or str(error)
            return piece.entry in entries(self._card)  # Only the last sync failed: the next run may find it.
        self.card_error = None
        return True

    def put_in_ram(self, piece: Piece) -> None:
        data = zlib.compress(piece.encode())
        try:
            publish(self._ram, piece.entry.name, data)
            self._off_card[piece.entry] = self._ram
        except OSError:
            self._heap.write(piece.entry.name, data)
            self._off_card[piece.entry] = self._heap

    def catch_up(self) -> bool:
        """Retry the writes and removals that the card refused, oldest first. False if it still refuses."""
        self.remove([])
        for entry in sorted(self._off_card):
            try:
                piece = self.read(entry)
            except OSError:
                continue  # Reported when its turn to be sent comes.
            if not self.put_on_card(piece):
                return False
            self._remove_from(self._off_card.pop(entry), entry.name)
        return True

    def remove(self, unwanted: list[PieceName]) -> None:
        new = {entry for entry in unwanted if self.is_on_card(entry)}
        for entry in set(unwanted) - new:
            self._remove_from(self._off_card.pop(entry), entry.name)
        marked = set(self._stuck)
        self._stuck |= new
        # Parts go durably before their seal. Outliving it, they could be sealed again with other times.
        self._unstick([entry for entry in self._stuck if not entry.is_sealed])
        boots = {entry.boot for entry in self._stuck if not entry.is_sealed}
        self._unstick([entry for entry in self._stuck if entry.boot not in boots])
        for entry in marked - self._stuck:
            self._remove_from(self._ram, entry.name + _GONE)
        for entry in self._stuck - marked:
            with suppress(OSError):
                self._ram.write(entry.name + _GONE, b"")

    def _unstick(self, stuck: list[PieceName]) -> None:
        removed = []
        for entry in sorted(stuck):
            try:
                self._card.remove(entry.name)
                removed.append(entry)
            except OSError as error:
                if error.errno == errno.EROFS:
                    break
        if removed:
            with suppress(OSError):
                self._card.sync(ITSELF)
                self._stuck.difference_update(removed)

    @staticmethod
    def _remove_from(folder: Folder, name: str) -> None:
        with suppress(OSError):
            folder.remove(name)


def entries(folder: Folder, suffix: str = "") -> list[PieceName]:
    """The pieces in a folder. One that cannot be listed has none."""
    try:
        parsed = (
            PieceName.parse(name.removesuffix(suffix)) for name in folder.names() if name.endswith(suffix)
        )
        return [entry for entry in parsed if entry]
    except OSError:
        return []
