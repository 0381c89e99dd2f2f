"""What a part's keeper and its users share: three locks and a state file under `HOME/run`.

lease   Held shared by every user. The part runs for as long as anyone holds it.
keeper  Held by the keeper for as long as it lives.
gate    Held while taking a lease, starting a keeper or stopping a part, so that these never interleave.

All are `flock` locks, which die with their process.
"""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, TextIO

from proofplay_dagster.local.hangs import HANG_SECONDS

Phase = Literal["starting", "running", "restarting", "stopping", "stopped"]


@dataclass(frozen=True)
class Launch:
    """How to run a part, and how to tell that it is ready: by a 200 from a URL, or by a line in its log."""

    command: list[str]
    variables: dict[str, str] = field(default_factory=dict, repr=False)  # Secrets go here, never in argv.
    address: str = ""  # For people: holds no secret.
    ready_url: str = ""
    ready_line: str = ""
    stop_seconds: float = 10  # From SIGTERM to SIGKILL.
    alive_url: str = ""  # Gives 200 whatever the state of other parts.
    hang_seconds: float = HANG_SECONDS  # Suspended for this long, or mute for twice as long, it is killed.


@dataclass
class State:
    phase: Phase = "starting"
    address: str = ""
    pid: int | None = None
    restarts: int = 0
    failed_starts: int = 0  # In a row.
    last_words: str = ""  # Why the part last ended.


@dataclass(frozen=True)
class PartFiles:
    home: Path
    name: str

    @property
    def log(self) -> Path:
        return self.home / "logs" / f"{self.name}.log"

    def path(self, kind: str) -> Path:
        return self.home / "run" / f"{self.name}.{kind}"

    def lock(self, kind: str, operation: int) -> TextIO:
        """The open file that holds the lock."""
        file = self.path(kind).open("a")
        try:
            fcntl.flock(file, operation)
        except BaseException:
            file.close()
            raise
        return file

    @contextmanager
    def gate(self) -> Iterator[None]:
        with self.lock("gate", fcntl.LOCK_EX) as file:
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)

    def is_leased(self) -> bool:
        return self._is_refused("lease", fcntl.LOCK_EX)

    def is_kept(self) -> bool:
        return self._is_refused("keeper", fcntl.LOCK_SH)

    def _is_refused(self, kind: str, operation: int) -> bool:
        try:
            self.lock(kind, operation | fcntl.LOCK_NB).close()
        except BlockingIOError:
            return True
        return False

    def read_state(self) -> State:
        try:
            return State(**json.loads(self.path("state").read_text()))
        except (FileNotFoundError, json.JSONDecodeError):  # Not written yet, or torn by a power cut.
            return State()

    def write_state(self, state: State) -> None:
        draft = self.path("draft")
        draft.write_text(json.dumps(asdict(state)))
        draft.replace(self.path("state"))
