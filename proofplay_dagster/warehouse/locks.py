"""Waiting for a writer's lock: aloud, and not for ever behind a process that has hung."""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from proofplay_dagster.home import Home, write_durably
from proofplay_dagster.local import hangs

LOOK_SECONDS = 3.0

log = logging.getLogger(__name__)


def home_id(home: Home) -> str:
    """Names the home's lock files. A copy of the home has other locks, so the file's inode is part of it."""
    path = home.folder("locks") / "home-id"
    if not path.exists():
        write_durably(path, secrets.token_hex(16).encode(), replace=False)
    return f"{path.read_text()}-{path.stat().st_ino}"


@contextmanager
def turn(home: Home, writer: str) -> Iterator[None]:
    """Hold the lock called `writer`."""
    has_come = threading.Event()
    threading.Thread(target=_watch, args=[home, writer, has_come], name="await-turn", daemon=True).start()
    try:
        with home.lock(writer):
            has_come.set()
            yield
    finally:
        has_come.set()


def _watch(home: Home, writer: str, has_come: threading.Event) -> None:
    if has_come.wait(LOOK_SECONDS):
        return
    log.warning("Waiting for another writer of %s to finish.", writer)
    frozen, path = hangs.Frozen(hangs.HANG_SECONDS), str((home.folder("locks") / writer).resolve())
    while not has_come.is_set():
        for pid in frozen.end_overdue(_stopped_with_open(path)):
            log.warning("Ended process %d, which was suspended while writing %s.", pid, writer)
        has_come.wait(LOOK_SECONDS)


def _stopped_with_open(path: str) -> Iterator[psutil.Process]:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.status() == psutil.STATUS_STOPPED and path in (f.path for f in process.open_files()):
                yield process
