"""What both publishers share: health checks, and awaiting a confirmation that comes on another thread."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

CONFIRM_SECONDS = 8
CHECK_SECONDS = 3
CHECK_KEPT_SECONDS = 0.5

Answer = TypeVar("Answer")

log = logging.getLogger(__name__)


class Readiness:
    """Why the broker takes no uploads, if it does not. However many ask, one `check` runs at a time."""

    def __init__(self, broker: str, check: Callable[[], None]) -> None:
        self._broker, self._check = broker, check
        self.trouble: str | None = f"{broker} has not answered yet."
        self.thread = ThreadPoolExecutor(1, "broker-check")
        self._latest: Future[None] | None = None
        self._checked_at = 0.0

    async def is_ready(self) -> bool:
        check = self._latest
        if check is None or (check.done() and time.monotonic() > self._checked_at + CHECK_KEPT_SECONDS):
            check = self._latest = self.thread.submit(self._run_check)
        await asyncio.shield(asyncio.wrap_future(check))
        return self.trouble is None

    def report(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            level = logging.WARNING if trouble else logging.INFO
            log.log(level, trouble or f"{self._broker} is accepting uploads.")
        self.trouble = trouble

    def _run_check(self) -> None:
        self._check()
        self._checked_at = time.monotonic()


async def answer_to(send: Callable[[Callable[[Answer], None]], None], seconds: float, late: Answer) -> Answer:
    """`send` gets a function to call with the answer, from any thread. After `seconds`, it is `late`."""
    loop = asyncio.get_running_loop()
    report: asyncio.Future[Answer] = loop.create_future()

    def settle(answer: Answer) -> None:
        if not report.done():
            report.set_result(answer)

    def on_answer(answer: Answer) -> None:
        with suppress(RuntimeError):  # The loop has closed, so no one is waiting.
            loop.call_soon_threadsafe(settle, answer)

    backstop = loop.call_later(seconds, settle, late)
    try:
        send(on_answer)
        return await report
    finally:
        backstop.cancel()
