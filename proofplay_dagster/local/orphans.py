"""Ending every process of a service, however it was orphaned.

A service's processes are known by a variable that they inherit. Unlike a pid, it is never reused after a
reboot; unlike a process group, no descendant leaves it.
"""

import time
from contextlib import suppress

import psutil

from proofplay_dagster.local.service_files import ServiceFiles

MARK = "PROOFPLAY_PART"


def mark(files: ServiceFiles) -> dict[str, str]:
    # SPT_NOENV stops setproctitle, where it is installed, from overwriting the environment.
    return {MARK: str(files.path("state")), "SPT_NOENV": "1"}


def end(files: ServiceFiles) -> None:
    """Kill the service's processes, and return once they have let go of their ports and files."""
    wanted = mark(files)[MARK]
    while marked := [
        process
        for process in psutil.process_iter(["environ"], ad_value=None)
        if (process.info["environ"] or {}).get(MARK) == wanted
    ]:
        for process in marked:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in marked:
            with suppress(psutil.NoSuchProcess):
                # A process shows as a zombie as soon as its first thread has ended.
                while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    time.sleep(0.01)
