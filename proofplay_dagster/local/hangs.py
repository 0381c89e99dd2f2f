"""Ending processes that have stopped without dying, and so keep their locks, ports and pools.

Every step is safe to kill, and none is safe to wait for without end.
"""

import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

HANG_SECONDS = 30


class Frozen:
    """Remembers since when each process has been suspended, as by SIGSTOP or Ctrl-Z."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._since: dict[tuple[psutil.Process, float], float] = {}

    def end_overdue(self, processes: Iterable[psutil.Process]) -> list[int]:
        """Kill those that have not run at all for too long. Returns their ids. Call it every few seconds."""
        now, since, ended = time.monotonic(), {}, []
        for process in processes:
            with suppress(psutil.Error):
                if process.status() == psutil.STATUS_STOPPED:
                    key = (process, sum(process.cpu_times()))  # One that ran between two looks starts anew.
                    since[key] = self._since.get(key, now)
                    if now - since[key] >= self._seconds:
                        process.kill()
                        ended.append(process.pid)
        self._since = since
        return ended
