"""What one screen, and all screens together, may ask of the endpoint. `docs/running.md` states these."""

import time
from collections import Counter
from dataclasses import dataclass
from http import HTTPStatus

RETRY_SECONDS = 5


@dataclass(frozen=True)
class Limits:
    burst: int = 10_000  # Uploads. A 30-day backlog is 8,640 files even if none is merged.
    uploads_per_second: float = 100
    bytes_in_flight: int = 256 * 1024 * 1024
    screen_bytes_in_flight: int = 32 * 1024 * 1024
    silence_seconds: float = 30
    upload_seconds: float = 600  # The largest upload at 12 kbit/s.


class Refusal(Exception):
    """An answer other than 202, and the sentence that explains it."""

    def __init__(self, status: HTTPStatus, sentence: str) -> None:
        super().__init__(sentence)
        self.status = status


class Rates:
    """A token bucket for each screen. Only a valid token makes one, so the fleet bounds their number."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._buckets: dict[str, tuple[float, float]] = {}

    def admit(self, screen_id: str) -> None:
        now = time.monotonic()
        left, then = self._buckets.get(screen_id, (self._limits.burst, now))
        left = min(self._limits.burst, left + (now - then) * self._limits.uploads_per_second)
        if left < 1:
            raise Refusal(
                HTTPStatus.TOO_MANY_REQUESTS,
                f"This screen is sending more than {self._limits.uploads_per_second:g} uploads a second.",
            )
        self._buckets[screen_id] = (left - 1, now)


class InFlight:
    """The bytes of uploads that have begun to arrive and are not yet answered."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._total = 0
        self._by_screen: Counter[str] = Counter()

    def add(self, screen_id: str, size: int) -> None:
        if self._by_screen[screen_id] + size > self._limits.screen_bytes_in_flight:
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, "This screen has too many uploads under way at once.")
        if self._total + size > self._limits.bytes_in_flight:
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "The endpoint has too many uploads under way.")
        self._by_screen[screen_id] += size
        self._total += size

    def remove(self, screen_id: str, size: int) -> None:
        self._by_screen[screen_id] -= size
        self._total -= size
