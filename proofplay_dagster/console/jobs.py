"""Changes that outlast a request, such as a close. Each is all or nothing, so a restart is harmless."""

import logging
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from proofplay_dagster.console.pending import Pending
from proofplay_dagster.days import now_ms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse

SILENT_SECONDS = 60  # Then the console that ran a job is taken to have stopped.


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
    attempt: str  # Tells one start of a job from the next.
    running_at_ms: int | None = None  # When its console last said that it runs.
    result: Any = None
    refusal: ProofplayError | None = None
    has_crashed: bool = False

    @property
    def is_running(self) -> bool:
        return self.running_at_ms is not None and now_ms() < self.running_at_ms + SILENT_SECONDS * 1000


class Jobs:
    """A job runs in the console that started it, and every console sees its outcome."""

    def __init__(self, pending: Pending) -> None:
        self._pending = pending
        self._futures: dict[str, Future[None]] = {}
        self._pool = ThreadPoolExecutor(3, "jobs")

    def start(self, name: object, work: Callable[[], object], instead_of: Outcome | None = None) -> None:
        """Start `work`, unless a job of that name is running, so that a second click is harmless.

        With `instead_of`, it starts only if that is still the job's outcome.
        """
        key, attempt, is_claimed = _key(name), secrets.token_hex(8), False

        def claim(last: Outcome | None) -> Outcome | None:
            nonlocal is_claimed
            is_replaced = instead_of and (not last or last.attempt != instead_of.attempt)
            is_claimed = not is_replaced and not (last and last.is_running)
            return Outcome(attempt, now_ms()) if is_claimed else last

        self._pending.update(key, claim)
        if is_claimed:
            future = self._futures[key] = self._pool.submit(self._run, key, attempt, work)
            threading.Thread(target=self._beat, args=[key, attempt, future], daemon=True).start()

    def outcome(self, name: object) -> Outcome | None:
        if future := self._futures.get(key := _key(name)):
            wait([future], 0.2)
        outcome: Outcome | None = self._pending.get(key)
        if outcome and outcome.has_crashed:
            self.forget(name)
            raise RuntimeError("A job failed. Its error is in the log of the console that ran it.")
        if outcome and outcome.running_at_ms and not outcome.is_running:  # Its console has stopped.
            text = phrase("This preview is no longer kept. Activity shows whether it was applied.")
            return Outcome(outcome.attempt, refusal=ProofplayError(text))
        return outcome

    def forget(self, name: object) -> None:
        if self._pending.get(key := _key(name)):
            self._pending.update(key, lambda last: last if last and last.is_running else None)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _run(self, key: str, attempt: str, work: Callable[[], object]) -> None:
        try:
            try:
                outcome = Outcome(attempt, result=work())
            except ProofplayError as refusal:
                outcome = Outcome(attempt, refusal=refusal)
            self._record(key, outcome)
        except Exception:
            logging.exception("A job failed.")
            self._record(key, Outcome(attempt, has_crashed=True))

    def _beat(self, key: str, attempt: str, future: Future[None]) -> None:
        while not wait([future], SILENT_SECONDS / 6).done and not future.cancelled():
            with suppress(ProofplayError, OSError):
                self._record(key, Outcome(attempt, now_ms()))
        if self._futures.get(key) is future:
            del self._futures[key]

    def _record(self, key: str, outcome: Outcome) -> None:
        """Unless the attempt has ended, or another has taken its place."""
        self._pending.update(
            key,
            lambda last: outcome if last and last.attempt == outcome.attempt and last.running_at_ms else last,
        )


def _key(name: object) -> str:
    return f"job {name}"
