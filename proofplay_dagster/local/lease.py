"""A claim on a local service. The first claim starts the service, and the last to end stops it."""

import fcntl
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TextIO

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local.service_files import SUPERVISOR_LOCK, Launch, ServiceFiles
from proofplay_dagster.settings import Settings

START_SECONDS = 180  # Room for a slow disk to recover from a power cut.
MAX_FAILED_STARTS = 3
POLL_SECONDS = 0.03


@dataclass(frozen=True)
class Service:
    name: str
    # Called only while the service is stopped, by one process at a time, so it may prepare files and ports.
    launch: Callable[[Home], Launch]
    # Raises if its port cannot be had. `up` asks before it starts anything.
    check_port: Callable[[Settings], object] | None = None


class Lease:
    """As a context manager, it is taken on entering and ended on leaving."""

    def __init__(self, home: Home, service: Service) -> None:
        self._home = home
        self._service = service
        self._held: TextIO | None = None
        self.files = ServiceFiles(home.path, service.name)
        home.folder("run")

    def __enter__(self) -> "Lease":
        self.take()
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def take(self) -> None:
        """Start the service if need be, without waiting for it to be ready."""
        try:
            with self.files.gate():
                self._held = self.files.lock("lease", fcntl.LOCK_SH)
            self.revive()
        except BaseException:
            self.end()
            raise

    def end(self) -> None:
        """If this was the last lease, return once the service has stopped."""
        self.release()
        with suppress(FileNotFoundError):  # The home was deleted, which ends its services too.
            self._wait_while_stopping()

    def clear(self) -> None:
        """End any process that a killed user left behind, so that the service's port is free."""
        from proofplay_dagster.local import orphans

        self._wait_while_stopping()
        with self.files.gate():
            if not self.files.is_supervised():
                orphans.end(self.files)

    def release(self) -> None:
        """End the claim without waiting, so that several services can stop side by side."""
        if self._held:
            fcntl.flock(self._held, fcntl.LOCK_UN)
            self._held.close()
            self._held = None

    def revive(self) -> None:
        """Start a supervisor unless there is one."""
        with self.files.gate():
            if not self.files.is_supervised():
                self._start_supervisor()

    def wait_until_ready(self) -> str:
        """The service's address, once it answers."""
        deadline = time.monotonic() + START_SECONDS
        revivals = 0
        while True:
            if not self.files.is_supervised():
                revivals += 1
                self.revive()
            state = self.files.read_state()
            if state.phase == "running":
                return state.address
            if max(state.failed_starts, revivals) >= MAX_FAILED_STARTS or time.monotonic() > deadline:
                cause = f" ({state.last_words})" if state.last_words else ""
                raise ProofplayError(f"{self._service.name} did not start{cause}. See {self.files.log}.")
            time.sleep(POLL_SECONDS)

    def _wait_while_stopping(self) -> None:
        while True:
            with self.files.gate():
                if self.files.is_leased() or not self.files.is_supervised():
                    return
            time.sleep(POLL_SECONDS)

    def _start_supervisor(self) -> None:
        from proofplay_dagster.local import orphans

        self.files.path("state").unlink(missing_ok=True)
        orphans.end(self.files)
        launch = self._service.launch(self._home)
        self._home.folder("logs")
        # A supervisor started from inside another service must not count as one of its processes.
        variables = {name: value for name, value in os.environ.items() if name != orphans.MARK}
        with self.files.lock(SUPERVISOR_LOCK, fcntl.LOCK_EX) as lock:
            subprocess.run(
                [
                    sys.executable,
                    "-m",
                    "proofplay_dagster.local.supervisor",
                    self._home.path,
                    self._service.name,
                ],
                input=json.dumps(asdict(launch)).encode(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={**variables, **self._home.settings.variables()},
                cwd=self._home.folder("empty"),  # Where no service finds a stray `.env` or `config.xml`.
                pass_fds=[lock.fileno()],
                start_new_session=True,  # Ctrl-C in one user's terminal must not stop it for the others.
                check=False,  # `wait_until_ready` reports a supervisor that does not last.
            )
