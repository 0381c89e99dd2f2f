"""The queue of pieces that the server has not confirmed.

A flush adds a piece. Before their first send, the oldest pieces are corrected and merged into one sealed
piece. A sealed piece never changes, and leaves when the server confirms it.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from player_agent.clock import Stamp, judge
from player_agent.errors import AgentError
from player_agent.folder import DiskFolder, Folder, MemoryFolder
from player_agent.pieces import MAX_PIECE_LINES, Piece, PieceName
from player_agent.protocol import MAX_CLOCK_SKEW_MS
from player_agent.shelves import Shelves, entries

log = logging.getLogger("player_agent")

MAX_BACKLOG_LINES = 1_000_000  # 75 days at 139 plays a quarter of an hour.
MAX_BACKLOG_PIECES = 12_000  # 41 days at a flush every 5 minutes.
_SAME_CORRECTION_MS = 2000


class Spool:
    """Not thread-safe: the caller holds a lock."""

    def __init__(self, card: Folder, ram: Folder, max_pieces: int = MAX_BACKLOG_PIECES) -> None:
        self._shelves = Shelves(card, ram)
        self._max_pieces = max_pieces
        self._queue, self._parts = _arrange(self._shelves.load())
        self.lines = sum(entry.lines for entry in self._queue)
        self.last_number = max((entry.number for entry in self._queue), default=0)
        self.dropped_lines = 0
        self._release_parts()

    @property
    def card_error(self) -> str | None:
        return self._shelves.card_error

    def holds(self, boot: int, seq: int) -> bool:
        return any(entry.holds(boot, seq) for entry in self._queue)

    def waits(self, through: int) -> bool:
        """Whether a piece numbered up to `through` is still here."""
        return bool(self._queue) and self._queue[0].number <= through

    def add(self, boot: int, first_seq: int, stamp: Stamp, lines: list[bytes]) -> None:
        self.last_number += 1
        entry = PieceName(self.last_number, stamp.os_boot, boot, first_seq, first_seq + len(lines) - 1, False)
        self._keep(Piece(entry, stamp, lines))
        self._queue.append(entry)
        self.lines += entry.lines
        while self.lines > MAX_BACKLOG_LINES or len(self._queue) > self._max_pieces:
            self._drop_oldest()

    def catch_up(self) -> bool:
        """Move to the card what it refused earlier. False if it still refuses."""
        is_caught_up = self._shelves.catch_up()
        self._release_parts()
        return is_caught_up

    def evidence(self, os_boot: str, on_card: bool = False) -> Stamp | None:
        """The latest stamp among the pieces of one boot of the operating system."""
        return _evidence(self._shelves, self._queue, os_boot, on_card)

    def oldest(self, now: Stamp, through: int) -> Piece | None:
        """The next piece to send, sealed. `now` is the present belief about the time."""
        while self.waits(through):
            head = self._queue[0]
            try:
                piece = self._shelves.read(head)
            except OSError as error:
                log.error("%s cannot be read (%s). It is left for the next start.", head.name, error)
                self.dropped_lines += head.lines
                self._forget(head)
                continue
            if not head.is_sealed:
                piece = self._seal(now, through)
            if piece.lines:
                return piece
            self.confirm(piece)
        return None

    def confirm(self, piece: Piece) -> None:
        """Remove `piece`, now that the server has all that could be read of it."""
        if piece.entry in self._queue[:1]:
            if missing := piece.entry.lines - len(piece.whole_lines()):
                log.error("Damage to the card cost %d lines of boot %d.", missing, piece.entry.boot)
                self.dropped_lines += missing
            self._remove(piece.entry)

    def _seal(self, now: Stamp, through: int) -> Piece:
        head = self._queue[0]
        on_card = self._shelves.is_on_card(head)
        run = []
        for entry in self._queue[:MAX_PIECE_LINES]:
            if entry.number > through or self._shelves.is_on_card(entry) != on_card:
                break
            run.append(entry)
        evidence = now if head.os_boot == now.os_boot else self.evidence(head.os_boot)
        piece, parts = _merge(self._shelves, run, evidence)
        if not self._shelves.put_on_card(piece):
            if on_card:
                # A reboot will forget this seal and find the parts again. So use only the evidence that it
                # will find with them, and leave the rest of the correction to the server.
                piece, parts = _merge(self._shelves, run, self.evidence(head.os_boot, on_card=True))
            self._shelves.put_in_ram(piece)
        self._queue[: len(parts)] = [piece.entry]
        self._parts[piece.entry] = parts
        self._release_parts()
        return piece

    def _keep(self, piece: Piece) -> None:
        if not (self.catch_up() and self._shelves.put_on_card(piece)):
            self._shelves.put_in_ram(piece)

    def _release_parts(self) -> None:
        """Remove the pieces that were merged into a sealed one, once it is stored as durably as they are."""
        for seal, parts in list(self._parts.items()):
            if self._shelves.is_on_card(seal) or not any(map(self._shelves.is_on_card, parts)):
                self._shelves.remove(self._parts.pop(seal))

    def _drop_oldest(self) -> None:
        """Make room. A boot's last line stays: the server sees a hole only before a line that it has."""
        pairs = zip(self._queue, self._queue[1:])
        entry, following = next(
            ((entry, after) for entry, after in pairs if entry.lines > 1 or entry.boot == after.boot),
            (self._queue[0], None),
        )
        stub = None
        if following is not None and following.boot != entry.boot:
            try:
                piece = self._shelves.read(entry)
                stub = Piece(entry._replace(first_seq=entry.last_seq), piece.stamp, piece.whole_lines()[-1:])
            except OSError as error:
                log.error("%s cannot be read (%s).", entry.name, error)
        place = self._queue.index(entry)
        self._remove(entry)
        if stub:
            self._keep(stub)
            self._queue.insert(place, stub.entry)
            self.lines += 1
        dropped = entry.lines - (stub is not None)
        self.dropped_lines += dropped
        log.error("The backlog is at its limit. Dropped %d lines of boot %d.", dropped, entry.boot)

    def _remove(self, entry: PieceName) -> None:
        self._shelves.remove([*self._parts.pop(entry, []), entry])
        self._forget(entry)

    def _forget(self, entry: PieceName) -> None:
        self._queue.remove(entry)
        self.lines -= entry.lines


class SpooledUpload(NamedTuple):
    """A piece as the agent would have uploaded it."""

    name: str
    screen_id: str  # Empty if no line of it can be read.
    headers: dict[str, str]
    body: bytes  # Lines, not compressed.


def read_spool(path: Path) -> Iterator[SpooledUpload]:
    """What a dead player's spool holds, oldest first. Changes nothing in it.

    The lines get the times that the agent would give them after a reboot, so they count once even if
    the card later goes back into a player.
    """
    if not path.is_dir():
        raise AgentError(f"{path} is not a folder. A spool is the folder that the agent keeps its files in.")
    card = DiskFolder(path)
    shelves = Shelves(card, MemoryFolder())
    queue, _ = _arrange(entries(card))
    while queue:
        evidence = _evidence(shelves, queue, queue[0].os_boot, on_card=True)
        try:
            piece = shelves.read(queue[0])
        except OSError as error:
            log.error("%s cannot be read (%s). Its lines are left out.", queue.pop(0).name, error)
            continue
        parts = queue[:1]
        if not piece.entry.is_sealed:
            piece, parts = _merge(shelves, queue, evidence)
        del queue[: len(parts)]
        if piece.lines:
            error_ms, stamp = judge(piece.stamp, evidence)
            screen_id = next((line.split(b";")[7].decode() for line in piece.whole_lines()), "")
            headers = piece.headers(stamp.is_verified and abs(error_ms) <= MAX_CLOCK_SKEW_MS)
            yield SpooledUpload(parts[0].name, screen_id, headers, b"\n".join([*piece.lines, b""]))


def waiting_lines(path: Path) -> int:
    """The lines in a spool that no agent is using."""
    return sum(entry.lines for entry in _arrange(entries(DiskFolder(path)))[0])


def _arrange(stored: list[PieceName]) -> tuple[list[PieceName], dict[PieceName, list[PieceName]]]:
    """The queue, and for each sealed piece the pieces that were merged into it and are still there."""
    queue = []
    parts: dict[PieceName, list[PieceName]] = {entry: [] for entry in stored if entry.is_sealed}
    for entry in sorted(stored):
        seals = [] if entry.is_sealed else [seal for seal in parts if seal.holds(entry.boot, entry.first_seq)]
        if seals:
            parts[seals[0]].append(entry)
        else:
            queue.append(entry)
    return queue, parts


def _evidence(shelves: Shelves, queue: list[PieceName], os_boot: str, on_card: bool) -> Stamp | None:
    for entry in reversed(queue):
        if entry.os_boot == os_boot and (shelves.is_on_card(entry) or not on_card):
            try:
                stamp = shelves.read(entry).stamp
            except OSError:
                continue
            if stamp.base_ms or stamp.source:  # Not a piece that has lost its stamp.
                return stamp
    return None


def _merge(shelves: Shelves, run: list[PieceName], evidence: Stamp | None) -> tuple[Piece, list[PieceName]]:
    """Merge the first pieces of `run` that share a boot and a clock into one sealed piece."""
    first = shelves.read(run[0])
    merged = first.shifted(*judge(first.stamp, evidence))
    entry, stamp, parts = first.entry, merged.stamp, run[:1]
    for following in run[1:]:
        if (
            following.is_sealed
            or (following.boot, following.first_seq) != (entry.boot, entry.last_seq + 1)
            or entry.lines + following.lines > MAX_PIECE_LINES
        ):
            break
        try:
            piece = shelves.read(following)
        except OSError:
            break  # Reported when it is the oldest.
        shift_ms, judged = judge(piece.stamp, evidence)
        if (
            judged.source != stamp.source
            or abs(judged.corrected_ms - stamp.corrected_ms) > _SAME_CORRECTION_MS
            or abs(judged.base_ms - stamp.base_ms) > _SAME_CORRECTION_MS
        ):
            break
        merged.lines.extend(piece.shifted(shift_ms, judged).lines)
        entry = entry._replace(last_seq=following.last_seq)
        parts.append(following)
    return Piece(entry._replace(is_sealed=True), stamp, merged.lines), parts
