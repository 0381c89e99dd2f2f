"""Lines between their play and their flush: in memory, and in a journal that outlives the process."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from random import Random
from typing import NamedTuple

from player_agent.clock import Stamp
from player_agent.errors import AgentError
from player_agent.folder import Folder
from player_agent.protocol import MAX_ID_CHARACTERS, is_id

_JOURNAL = ".journal"


class Run(NamedTuple):
    """What makes one run's lines unlike any other's. Random, so a cloned card cannot repeat it."""

    screen_id: str
    boot: int
    uuid_prefix: str

    @classmethod
    def draw(cls, screen_id: str, random: Random) -> Run:
        digits = f"{random.getrandbits(72):018x}"
        variant = random.choice("89ab")
        prefix = f"{digits[:8]}-{digits[8:12]}-8{digits[12:15]}-{variant}{digits[15:]}-"
        return cls(screen_id, random.randrange(1, 2**53), prefix)  # 53 bits pass through any JSON reader.


class Recording(NamedTuple):
    """One flush's worth of records. Their times are still uptimes."""

    run: Run
    first_seq: int
    stamp: Stamp  # As believed when the recording began.
    records: list[tuple[str, int, int]]  # "order;content;type", start and end.

    @property
    def journal(self) -> str:
        return f"{self.run.boot}-{self.first_seq}{_JOURNAL}"

    def lines(self, base_ms: int) -> list[bytes]:
        screen_id, boot, prefix = self.run
        return [
            f"{boot};{seq};{what};{start + base_ms};{end + base_ms};{screen_id};{prefix}{seq:012x}".encode()
            for seq, (what, start, end) in enumerate(self.records, self.first_seq)
        ]


def check_id(name: str, text: object) -> None:
    if not (isinstance(text, str) and _is_id(text)):
        raise AgentError(
            f"{name} is {text!r:.80}, but must be text of up to {MAX_ID_CHARACTERS} characters, "
            "with no ';' and no control character."
        )


@lru_cache(maxsize=1024)
def _is_id(text: str) -> bool:
    return is_id(text) and not any("\ud800" <= character <= "\udfff" for character in text)


class Recorder:
    """Safe to call from any thread. Touches only memory and RAM-backed storage."""

    def __init__(self, ram: Folder, run: Run, stamp: Stamp) -> None:
        self._ram = ram
        self.lock = threading.Lock()
        self._is_closed = False
        self._begin(Recording(run, 1, stamp, []))

    @property
    def waiting(self) -> int:
        return len(self._recording.records)

    def record(self, what: str, start_ms: int, end_ms: int, is_last: bool = False) -> int:
        """Returns the line's seq."""
        with self.lock:
            if self._is_closed:
                raise AgentError("The agent is closed, so this was not recorded.")
            self._is_closed = is_last
            self._recording.records.append((what, start_ms, end_ms))
            self._write(f"{what};{start_ms};{end_ms}\n")
            return self._recording.first_seq + len(self._recording.records) - 1

    def take(self, stamp: Stamp) -> Recording:
        """Hand over the waiting records, of which there must be one. Their journal stays until `release`."""
        with self.lock:
            taken = self._recording
            self._begin(Recording(taken.run, taken.first_seq + len(taken.records), stamp, []))
            return taken

    def release(self, recording: Recording) -> None:
        with suppress(OSError):
            self._ram.remove(recording.journal)

    def _begin(self, recording: Recording) -> None:
        self._recording, self._journal = recording, recording.journal
        self._is_journalling = True
        self._write(json.dumps(recording[:3]) + "\n")

    def _write(self, text: str) -> None:
        if self._is_journalling:
            try:
                self._ram.append(self._journal, text.encode())
            except OSError:
                self._is_journalling = False  # A row's place is its seq, so no row may follow a missing one.


def left_behind(ram: Folder) -> Iterator[Recording]:
    """The journals of runs that have ended, oldest first."""
    try:
        names = [name for name in ram.names() if name.endswith(_JOURNAL)]
    except OSError:
        return
    recordings = []
    for name in names:
        try:
            head, *rows = ram.read(name).split(b"\n")[:-1]  # What follows the last newline is unfinished.
            run, first_seq, stamp = json.loads(head)
        except (OSError, ValueError):
            with suppress(OSError):
                ram.remove(name)
            continue
        records = []
        with suppress(ValueError):
            for row in rows:
                order_id, content_id, kind, start, end = row.decode().split(";")
                records.append((f"{order_id};{content_id};{kind}", int(start), int(end)))
        recordings.append(Recording(Run(*run), first_seq, Stamp(*stamp), records))
    yield from sorted(recordings, key=lambda recording: (recording.stamp.taken_ms, recording.first_seq))
