"""Where a step's time went."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self) -> None:
        self._started = self._last = time.perf_counter()
        self.parts: defaultdict[str, float] = defaultdict(float)

    @property
    def seconds(self) -> float:
        """From the start to the end of the last part, or to now if nothing was timed."""
        return (self._last if self.parts else time.perf_counter()) - self._started

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._last = time.perf_counter()
        self.parts[part] += self._last - started
