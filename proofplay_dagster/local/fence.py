"""Keeping a dead writer's last request from landing among its successor's.

`KILL QUERY` ends only what is running. A request may also be on its way: in a socket's buffer, or
waiting for a thread. So each carries its writer's turn, which is the time at which it got its lock,
and the engine refuses a request once it has seen a later turn of the same writer.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from proofplay_dagster.errors import ProofplayError


class Superseded(ProofplayError):
    """A later turn of the same writer has begun."""


class Fence:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._latest: dict[str, int] = {}
        self._under_way: Counter[tuple[str, int]] = Counter()

    @contextmanager
    def passing(self, writer: str, turn: int) -> Iterator[None]:
        """Run a request, unless a later turn has begun. Return once no earlier turn's request is running."""
        with self._changed:
            if turn < self._latest.get(writer, turn):
                raise Superseded(f"Code: 394. Another writer of {writer} has taken over.")
            self._latest[writer] = turn
            self._under_way[writer, turn] += 1
        try:
            yield
        finally:
            with self._changed:
                self._under_way -= Counter([(writer, turn)])
                self._changed.notify_all()
                self._changed.wait_for(
                    lambda: not any(name == writer and other < turn for name, other in self._under_way)
                )
