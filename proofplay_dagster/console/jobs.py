"""Changes that outlast a request, such as a close. Each is all or nothing, so a restart is harmless."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse


def sync(warehouse: Warehouse) -> None:
    """Run `proofplay sync` as a process of its own, because cancelling a Dagster run kills its process."""
    command = subprocess.run(
        [sys.executable, "-m", "proofplay_dagster", "sync"],
        env={**os.environ, **warehouse.home.settings.variables()},
        stderr=subprocess.PIPE,
        encoding="utf-8",
        check=False,
    )
    if command.returncode < 0:
        raise ProofplayError("The import was cancelled or killed before it ended. Try again.")
    if command.returncode:
        logging.error("proofplay sync failed: %s", command.stderr)
        _, is_refusal, sentence = f"\n{command.stderr}".rpartition("\nError: ")
        raise ProofplayError(sentence.strip() if is_refusal else "The import failed. See the console's log.")


@dataclass(frozen=True)
class Outcome:
    is_running: bool = False
    result: Any = None
    refusal: ProofplayError | None = None


class Jobs:
    def __init__(self) -> None:
        self._futures: dict[Hashable, Future[Any]] = {}
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(3, "jobs")

    def start(self, name: Hashable, work: Callable[[], object]) -> None:
        """Start `work`, unless a job of that name is running, so that a second click is harmless."""
        with self._lock:
            if name not in self._futures or self._futures[name].done():
                self._futures[name] = self._pool.submit(work)

    def outcome(self, name: Hashable) -> Outcome | None:
        if not (future := self._futures.get(name)):
            return None
        if not wait([future], 0.2).done:
            return Outcome(is_running=True)
        try:
            return Outcome(result=future.result())
        except ProofplayError as refusal:
            return Outcome(refusal=refusal)
        except Exception:
            self.forget(name)
            logging.exception("A job failed.")
            raise

    def forget(self, name: Hashable) -> None:
        self._futures.pop(name, None)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
