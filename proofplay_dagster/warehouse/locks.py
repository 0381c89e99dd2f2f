"""A writer's lock. Whoever waits for it says so, and ends a holder that is suspended."""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from proofplay_dagster.home import Home, write_durably
from proofplay_dagster.local import hangs

LOOK_SECONDS = 3.0

log = logging.getLogger(__name__)


def home_id(home: Home) -> str:
    """The home's identity. It includes an inode, because a copy of the home does not share its locks."""
    path = home.folder("locks") / "home-id"
    if not path.exists():
        write_durably(path, secrets.token_hex(16).encode(), replace=False)
    return f"{path.read_text()}-{path.stat().st_ino}"


@contextmanager
def hold(home: Home, writer: str) -> Iterator[None]:
    """Hold the lock called `writer`."""
    acquired = threading.Event()
    threading.Thread(target=_watch, args=[home, writer, acquired], name="await-lock", daemon=True).start()
    try:
        with home.lock(writer):
            acquired.set()
            yield
    finally:
        acquired.set()


def _watch(home: Home, writer: str, acquired: threading.Event) -> None:
    if acquired.wait(LOOK_SECONDS):
        return
    log.warning("Waiting for another writer of %s to finish.", writer)
    while not acquired.is_set():
        hangs.end_suspended(hangs.suspended_with_open(home.folder("locks") / writer))
        acquired.wait(LOOK_SECONDS)
