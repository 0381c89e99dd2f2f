"""A writer's lock. Whoever waits for it says so.

A suspended holder keeps a file lock, so the waiter ends it. PostgreSQL takes its lock away instead.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from proofplay_dagster.home import Home
from proofplay_dagster.local import hangs
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.state.interface import Held

LOOK_SECONDS = 3.0

log = logging.getLogger(__name__)


def home_id(home: Home) -> str:
    """The same for all the homes that share their locks, and for no other."""
    return open_state(home).identity()


@contextmanager
def hold(home: Home, writer: str) -> Iterator[Held]:
    """Hold the lock called `writer`."""
    acquired = threading.Event()
    threading.Thread(target=_watch, args=[home, writer, acquired], name="await-lock", daemon=True).start()
    try:
        with open_state(home).lock(writer) as held:
            acquired.set()
            yield held
    finally:
        acquired.set()


def _watch(home: Home, writer: str, acquired: threading.Event) -> None:
    if acquired.wait(LOOK_SECONDS):
        return
    log.warning("Waiting for another writer of %s to finish.", writer)
    while not acquired.is_set() and not home.settings.postgres_url:
        hangs.end_suspended(hangs.suspended_with_open(home.folder("locks") / writer))
        acquired.wait(LOOK_SECONDS)
