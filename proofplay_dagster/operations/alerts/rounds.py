"""Running the watches. Each has a thread of its own, so that one that fails or hangs stops no other."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.operations.alerts.outbox import Alert, Outbox

OVERDUE_SECONDS = 240  # Longer than a local service may take to start.
RETRY_SECONDS = 300  # The longest that a watch waits after a look that told nothing.
TICK_SECONDS = 2

log = logging.getLogger(__name__)


class CannotTell(ProofplayError):
    """What a watch reads is down, which another watch reports. Its own alerts stay as they are."""


@dataclass(frozen=True)
class Watch:
    name: str
    look: Callable[[], Iterable[Alert]]
    every_seconds: float = 30


class Rounds:
    def __init__(self, watches: Iterable[Watch], outbox: Outbox) -> None:
        self._watches, self._outbox = list(watches), outbox
        self._began: dict[str, float] = {}
        self._undecided: set[str] = set()
        self._looks: dict[str, Future[list[Alert]]] = {}

    def run(self) -> None:
        while True:
            self.tick()
            time.sleep(TICK_SECONDS)

    def tick(self) -> None:
        """Take in what has been seen, start the looks that are due, and deliver."""
        for watch in self._watches:
            seconds = time.monotonic() - self._began.get(watch.name, float("-inf"))
            if (look := self._looks.get(watch.name)) is None:
                is_retry_due = watch.name in self._undecided and seconds >= RETRY_SECONDS
                if seconds >= watch.every_seconds or is_retry_due:
                    self._start(watch)
            elif look.done():
                self._take_in(watch, self._looks.pop(watch.name))
            elif seconds > OVERDUE_SECONDS:
                self._set_blind(watch, f"has had no answer for {seconds:.0f} seconds")
        self._outbox.deliver()

    def _start(self, watch: Watch) -> None:
        look: Future[list[Alert]] = Future()
        self._looks[watch.name], self._began[watch.name] = look, time.monotonic()

        def run() -> None:
            try:
                look.set_result(list(watch.look()))
            except Exception as error:
                look.set_exception(error)

        threading.Thread(target=run, name=watch.name, daemon=True).start()

    def _take_in(self, watch: Watch, look: Future[list[Alert]]) -> None:
        error = look.exception()
        self._undecided.add(watch.name)
        if error is None:
            self._undecided.remove(watch.name)
            self._outbox.update(watch.name, look.result())
            self._set_blind(watch, "")
        elif not isinstance(error, CannotTell):
            log.warning("The watch on %s failed.", watch.name, exc_info=error)
            self._set_blind(watch, f"failed with {type(error).__name__}")  # Its text could hold anything.

    def _set_blind(self, watch: Watch, cause: str) -> None:
        alert = Alert("cannot_check", watch.name, f"The watch on {watch.name} {cause}. See alerts.log.")
        self._outbox.update(f"{watch.name} itself", [alert] if cause else [])
