"""What one screen, and all screens together, may ask of the endpoint."""

import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from http import HTTPStatus

RETRY_SECONDS = 5


@dataclass(frozen=True)
class Limits:
    burst: int = 10_000  # Uploads. A 30-day backlog is 8,640 files even if none is merged.
    uploads_per_second: float = 100
    burst_bytes: int = 2 << 30  # Of text. Thirty days of one-second spots are an eighth of it.
    bytes_per_second: float = 100_000  # A thousand lines.
    bytes_in_flight: int = 256 * 1024 * 1024
    screen_bytes_in_flight: int = 32 * 1024 * 1024
    silence_seconds: float = 30
    upload_seconds: float = 600  # The largest upload at 12 kbit/s.
    dry_runs: int = 30  # Of one screen in a burst, and then one a second.


class Refusal(Exception):
    """An answer other than 202, and the sentence that explains it."""

    def __init__(self, status: HTTPStatus, sentence: str) -> None:
        super().__init__(sentence)
        self.status = status


class Buckets:
    """A token bucket for each key. Only a valid token makes one, so the fleet bounds their number."""

    def __init__(self, burst: float, per_second: float) -> None:
        self._burst, self._per_second = burst, per_second
        self._levels: dict[Hashable, tuple[float, float]] = {}

    def left(self, key: Hashable) -> float:
        now = time.monotonic()
        left, then = self._levels.get(key, (self._burst, now))
        return min(self._burst, left + (now - then) * self._per_second)

    def spend(self, key: Hashable, amount: float) -> None:
        self._levels[key] = (self.left(key) - amount, time.monotonic())

    def take_one(self, key: Hashable) -> bool:
        if has_one := self.left(key) >= 1:
            self.spend(key, 1)
        return has_one


class Rates:
    """How often and how much each screen sends, so that no one screen can fill the broker's disk."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._uploads = Buckets(limits.burst, limits.uploads_per_second)
        self._bytes = Buckets(limits.burst_bytes, limits.bytes_per_second)

    def admit(self, screen_id: str) -> None:
        if self._bytes.left(screen_id) <= 0:
            excess = f"{self._limits.bytes_per_second:,.0f} bytes of text"
        elif not self._uploads.take_one(screen_id):
            excess = f"{self._limits.uploads_per_second:g} uploads"
        else:
            return
        raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, f"This screen is sending more than {excess} a second.")

    def charge(self, screen_id: str, size: int) -> None:
        """An upload's size is known only once it is in, so it is the next one that waits."""
        self._bytes.spend(screen_id, size)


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
