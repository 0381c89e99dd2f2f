"""Finds the uploads that keep a batch from being staged, so that the others can go on.

Parts of the batch are staged on trial, and the attempt that counts undoes them all. An upload is blamed only
if it fails on its own several times, and a sound upload succeeds before each. So an outage of the warehouse,
or a fault that every upload meets, blames nothing. A trial is noted in the state before it begins, and one
that kills the process is known to the next, on any machine.
"""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby

import numpy as np
import pyarrow as pa
from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.pipeline.importing.batches import Counts
from proofplay_dagster.state.interface import State

Attempt = Callable[[pa.Table, list[int]], Counts]  # Stages uploads, setting aside those with these numbers.

FAILURES_TO_BLAME = 2
_PARTS = 20  # Each failing trial may cost a process, so a group is split many ways at once.
# How the names of ClickHouse's errors begin when it refuses a value, and not the request.
_BAD_VALUES = (
    "CANNOT_PARSE",
    "CANNOT_CONVERT",
    "INCORRECT_DATA",
    "TOO_LARGE",
    "VALUE_IS_OUT",
    "DECIMAL_OVER",
)

log = logging.getLogger(__name__)


def unless_faulty(work: Callable[[], Counts]) -> Counts | None:
    """None if the work fails in a way that an upload could have caused. Any other error is raised."""
    try:
        return work()
    except (ProofplayError, OSError):
        raise
    except Exception as error:
        if isinstance(error, DatabaseError) and not (error.name or "").startswith(_BAD_VALUES):
            raise
        log.warning("Uploads could not be staged.", exc_info=error)
        return None


class Journal:
    """The outcome of each trial of one batch. It exists while staging is under way or has failed."""

    def __init__(self, state: State, name: str) -> None:
        self._state, self._name = state, name
        self._batch = 0
        self._failed: dict[str, bool] = {}

    def was_interrupted(self) -> bool:
        return self._state.read(self._name) is not None

    @contextmanager
    def watching(self) -> Iterator[None]:
        if not self.was_interrupted():
            self._state.write(self._name, b"")
        yield
        self._state.remove(self._name)

    def resume(self, batch: int) -> None:
        noted = json.loads(self._state.read(self._name) or b"{}")
        self._batch, self._failed = batch, noted.get(str(batch), {})

    def has_failed(self, name: str) -> bool | None:
        """None if no such trial has been made."""
        return self._failed.get(name)

    def run(self, name: str, work: Callable[[], Counts]) -> Counts | None:
        """Make a trial. None if it fails."""
        self._note(name, failed=True)  # This stands if the process dies.
        try:
            counts = unless_faulty(work)
        except BaseException:
            self._note(name, failed=None)
            raise
        self._note(name, failed=counts is None)
        return counts

    def forget(self) -> None:
        self._failed = {}
        self._state.write(self._name, b"")

    def _note(self, name: str, failed: bool | None) -> None:
        self._failed.pop(name, None)
        if failed is not None:
            self._failed[name] = failed
        self._state.write(self._name, json.dumps({self._batch: self._failed}).encode())


def stage_what_can_be(
    journal: Journal, batch: int, uploads: pa.Table, attempt: Attempt, trial: Attempt
) -> Counts:
    """Stage a batch that has failed before, without the uploads that are to blame. Raises if none is.

    `attempt` replaces the rows of every earlier one. `trial` need only fail where `attempt` would.
    """
    journal.resume(batch)
    if not journal.has_failed("whole") and (counts := journal.run("whole", lambda: attempt(uploads, []))):
        return counts
    search = _Search(journal, uploads, trial)
    faulty = search.blame(search.by_screen) if uploads.num_rows else []
    journal.forget()  # If it fails even so, the search begins anew.
    return attempt(uploads, sorted(faulty))


class _Search:
    def __init__(self, journal: Journal, uploads: pa.Table, attempt: Attempt) -> None:
        self._journal, self._uploads, self._attempt = journal, uploads, attempt
        self._screens = uploads["screen_id"].to_pylist()
        self.by_screen = sorted(range(uploads.num_rows), key=self._screens.__getitem__)

    def blame(self, group: list[int]) -> list[int]:
        """The faulty uploads of a group that has failed. Uploads interact only within one screen."""
        screens = [list(uploads) for _, uploads in groupby(group, self._screens.__getitem__)]
        units = screens if len(screens) > 1 else [[upload] for upload in group]
        faulty = []
        if len(units) > 1:
            for numbers in np.array_split(np.arange(len(units)), min(_PARTS, len(units))):
                part = [upload for number in numbers for upload in units[number]]
                if self._fails(part, trial=0):
                    faulty += self.blame(part)
        if faulty or len(screens) > 1:
            return faulty
        return group if all(self._fails(group, trial + 1) for trial in range(FAILURES_TO_BLAME)) else []

    def _fails(self, group: list[int], trial: int) -> bool:
        name = f"{group[0]}+{len(group)} trial {trial}"
        if (has_failed := self._journal.has_failed(name)) is not None:
            return has_failed
        some = self._uploads.take(sorted(group))
        if trial:
            self._attempt(_sound_upload(some["received_ms"][0].as_py()), [])  # Its error is the run's.
        return self._journal.run(name, lambda: self._attempt(some, [])) is None


def _sound_upload(received_ms: int) -> pa.Table:
    """A play and a line to set aside."""
    play = f"1;1;;trial;play;{received_ms};{received_ms};trial;00000000-0000-0000-0000-000000000001"
    return raw.table([Upload("trial", received_ms, f"{play}\ntorn\n".encode())], ["trial"], raw.PLAYER)
