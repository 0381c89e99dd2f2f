"""Ending runs whose machine has died, been suspended or been cut off, whichever launcher placed them.

A launcher often cannot tell: Celery goes on calling such a run started, and it would hold its pool. So with
a shared state, each run leaves a new mark there every few seconds, and a sensor fails those that stop.
One that was only out of touch may go on, which is safe: the warehouse refuses a writer that was replaced.
"""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.state.interface import State

FOLDER = "heartbeats"
BEAT_SECONDS = 5
BACKFILL_RETRIES = 3


def document(run_id: str) -> str:
    return f"{FOLDER}/{run_id}"


@contextmanager
def beating(state: State, instance: dg.DagsterInstance, run: dg.DagsterRun) -> Iterator[None]:
    has_ended = threading.Event()

    def beat() -> None:
        while not has_ended.wait(BEAT_SECONDS):
            with suppress(ProofplayError):
                state.write(document(run.run_id), secrets.token_hex(4).encode())

    # Sensors and schedules ask again for what failed. Nothing would for a backfill's days.
    if "dagster/backfill" in run.tags and "dagster/max_retries" not in run.tags:
        instance.add_run_tags(run.run_id, {"dagster/max_retries": str(BACKFILL_RETRIES)})
    state.write(document(run.run_id), b"begun")
    thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
        with suppress(ProofplayError):
            state.remove(document(run.run_id))


def count_silences(state: State, run_ids: list[str], cursor: str | None) -> dict[str, tuple[str, int]]:
    """Each run's mark, which is empty if it has none, and for how many looks in a row it has not changed.

    Looks are counted rather than seconds, so that neither a wrong clock nor an outage of the state,
    during which nobody can leave a mark, ends a run.
    """
    before, now = json.loads(cursor or "{}"), {}
    for run_id in run_ids:
        mark = (state.read(document(run_id)) or b"").decode()
        earlier, looks = before.get(run_id, (None, 0))
        now[run_id] = (mark, looks + 1 if mark == earlier else 0)
    return now
