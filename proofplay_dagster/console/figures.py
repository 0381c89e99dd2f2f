"""Figures that may take long: worked out once, in the background, and kept while their inputs stand."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

from proofplay_dagster import days
from proofplay_dagster.reporting.standing import today
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

T = TypeVar("T")

KEPT = 64
_HELD_SECONDS = 5  # Longer than a waiting page takes to ask again.
_REFRESH_SECONDS = 600  # Of the summaries and the gap map.


class Pending(Exception):
    """A figure that the page cannot do without is still being worked out."""


@dataclass
class _Entry:
    inputs: Hashable
    future: Future[Any]
    # While someone waits for a page, new inputs do not restart its figures, or it might never come.
    held_until: float = 0


class Figures:
    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(6, "figures")

    def entry(self, name: Hashable, inputs: Hashable, work: Callable[[], object]) -> _Entry:
        with self._lock:
            entry = self._entries.pop(name, None)
            if not entry or (entry.inputs != inputs and entry.held_until < time.monotonic()):
                entry = _Entry(inputs, self._pool.submit(work))
            self._entries[name] = entry
            if len(self._entries) > KEPT:
                self._entries.popitem(last=False)[1].future.cancel()
            return entry

    def forget(self, name: Hashable) -> None:
        with self._lock:
            self._entries.pop(name, None)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class View:
    """One page's use of the figures. It waits `patience` seconds in all."""

    def __init__(self, figures: Figures, warehouse: Warehouse, patience: float) -> None:
        self._figures, self._warehouse = figures, warehouse
        self._deadline = time.monotonic() + patience
        self._used: list[_Entry] = []
        self.is_pending = False

    @cached_property
    def state(self) -> dict[str, Any]:
        return self._warehouse.row(SQL["state"])

    def books(self, through: date = date.max) -> Hashable:
        """The inputs of anything read from the summaries up to a day, the catalogue and the invoices."""
        state = self.state
        marks = (tuple(mark.values()) for mark in state["marks"])
        clock = _tick(_REFRESH_SECONDS) if through >= today(self._warehouse) else None
        own = tuple(mark for mark in marks if mark[0] <= through)
        return own, state["version"], state["closes"], state["credits"], clock

    def gaps(self) -> Hashable:
        return self.books(), self.state["heard_ms"], self.state["gap_entries"]

    def live(self) -> Hashable:
        """Of anything that also asks the broker, whose answer is kept for half a minute."""
        return self.books(), self.state["batch"], _tick(30)

    def peek(self, inputs: Hashable, work: Callable[..., T], *arguments: Hashable) -> T | None:
        """`work(warehouse, *arguments)`, or None if it is not done in time. Callers must not change it."""
        name = (work, arguments)
        entry = self._figures.entry(name, inputs, lambda: work(self._warehouse, *arguments))
        self._used.append(entry)
        if (
            not wait([entry.future], max(self._deadline - time.monotonic(), 0)).done
            or entry.future.cancelled()
        ):
            self.is_pending = True
            return None
        if entry.future.exception():
            self._figures.forget(name)
        result: T = entry.future.result()
        return result

    def get(self, inputs: Hashable, work: Callable[..., T], *arguments: Hashable) -> T:
        if (result := self.peek(inputs, work, *arguments)) is None:
            raise Pending
        return result

    def end(self) -> None:
        for entry in self._used:
            entry.held_until = time.monotonic() + _HELD_SECONDS if self.is_pending else 0


def _tick(seconds: int) -> int:
    return days.now_ms() // (seconds * 1000)
