"""Keeping a second core busy with the next piece of work."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def one_ahead(items: Iterator[Item]) -> Generator[Item]:
    """Another thread makes each item while the caller works on the one before it. None ends them."""
    with ThreadPoolExecutor(1) as thread:
        upcoming = thread.submit(next, items, None)
        while True:
            current, upcoming = upcoming, thread.submit(next, items, None)  # Queued, so that it never waits.
            if (item := current.result()) is None:
                return
            yield item
