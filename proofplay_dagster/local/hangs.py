"""Ending processes that are suspended, as by SIGSTOP or Ctrl-Z, and so keep their locks, ports and pools.

Every step is safe to kill, so this costs nothing but the work that has to be done again.
"""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

HANG_SECONDS: float = 30

log = logging.getLogger(__name__)

# When each process was first seen suspended, by how much it had run. One that ran since then starts anew.
_suspended_since: dict[tuple[psutil.Process, float, int], float] = {}


def end_suspended(processes: Iterable[psutil.Process], seconds: float | None = None) -> bool:
    """Kill those that have been suspended for `seconds`, and say if any was. Call it every few seconds."""
    now, has_ended_any = time.monotonic(), False
    for process in _suspended(processes):
        with suppress(psutil.Error):
            key = (process, sum(process.cpu_times()), sum(process.num_ctx_switches()))
            if now - _suspended_since.setdefault(key, now) >= (seconds or HANG_SECONDS):
                process.kill()
                log.warning("Ended process %d, which was suspended.", process.pid)
                has_ended_any = True
    return has_ended_any


def suspended_with_open(path: Path) -> Iterator[psutil.Process]:
    for process in _suspended(psutil.process_iter()):
        with suppress(psutil.Error):
            if str(path.resolve()) in (file.path for file in process.open_files()):
                yield process


def _suspended(processes: Iterable[psutil.Process]) -> Iterator[psutil.Process]:
    for process in processes:
        with suppress(psutil.Error):
            if process.status() == psutil.STATUS_STOPPED:
                yield process
