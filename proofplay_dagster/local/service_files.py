"""What a service's supervisor and its users share: three locks and a state file under `HOME/run`.

NAME.lease   Shared by every user. The service runs for as long as anyone holds it.
NAME.keeper  Held by the supervisor for as long as it lives.
NAME.gate    Held to take a lease, start a supervisor or stop a service, so that these never interleave.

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

SUPERVISOR_LOCK = "keeper"

Phase = Literal["starting", "running", "restarting", "stopping", "stopped"]


@dataclass(frozen=True)
class Launch:
    """How to run a service. It is ready once a URL gives 200, or its log has a certain line."""

    command: list[str]
    variables: dict[str, str] = field(default_factory=dict, repr=False)  # Secrets go here, never in argv.
    address: str = ""  # For people: holds no secret.
    ready_url: str = ""
    ready_line: str = ""
    stop_seconds: float = 10  # From SIGTERM to SIGKILL.
    alive_url: str = ""  # Gives 200 whatever the state of other services.
    hang_seconds: float = HANG_SECONDS  # Suspended for this long, or mute for twice as long, it is killed.


@dataclass
class ServiceState:
    phase: Phase = "starting"
    address: str = ""
    pid: int | None = None
    restarts: int = 0
    failed_starts: int = 0  # In a row.
    last_words: str = ""  # Of the last process that ended.


@dataclass(frozen=True)
class ServiceFiles:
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

    def is_supervised(self) -> bool:
        return self._is_refused(SUPERVISOR_LOCK, fcntl.LOCK_SH)

    def _is_refused(self, kind: str, operation: int) -> bool:
        try:
            self.lock(kind, operation | fcntl.LOCK_NB).close()
        except BlockingIOError:
            return True
        return False

    def read_state(self) -> ServiceState:
        try:
            return ServiceState(**json.loads(self.path("state").read_text()))
        except (FileNotFoundError, json.JSONDecodeError):  # Not written yet, or torn by a power cut.
            return ServiceState()

    def write_state(self, state: ServiceState) -> None:
        draft = self.path("draft")
        draft.write_text(json.dumps(asdict(state)))
        draft.replace(self.path("state"))
