"""What a new writer does first, so that nothing of its predecessor's can land among its own writes.

A lock dies with its process, but a request outlives its client. It may be running, or still on its way,
or on a cluster be stored and not yet visible.
"""

import logging
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse import cluster
from proofplay_dagster.warehouse.sql import statements

if TYPE_CHECKING:
    from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

ON_ITS_WAY_SECONDS = 10.0  # For a request that has reached a server to begin, so that it can be ended.
SETTLE_SECONDS = 120.0

log = logging.getLogger(__name__)


def fence_previous_writer(warehouse: "Warehouse", writers: str, *, cut_short: bool) -> None:
    """End what is still running of the writer with this full name, or of all the database's writers.

    `cut_short` says that the predecessor may not have waited for its last answer.
    """
    if cut_short and not refuses_late_requests(warehouse):
        log.warning("Waiting %.0f seconds for the last request of an earlier writer.", ON_ITS_WAY_SECONDS)
        time.sleep(ON_ITS_WAY_SECONDS)
    # One that was cut short may have written through another replica.
    ending = cluster.on(warehouse.cluster if cut_short else None, SQL["end_writers"])
    warehouse.execute(ending, writers=writers, settings={"kill_throw_if_noop": 0})
    if warehouse.cluster:
        _catch_up(warehouse)


def refuses_late_requests(warehouse: "Warehouse") -> bool:
    """Whether the engine refuses a replaced writer's requests. Only the embedded one does."""
    return bool(replace(warehouse, turn=None).value(SQL["is_embedded"]))  # A turn would wait at the fence.


def _catch_up(warehouse: "Warehouse") -> None:
    """Wait until this replica shows every earlier write, or the new writer would repeat a hidden one."""
    deadline = time.monotonic() + SETTLE_SECONDS
    while warehouse.value(SQL["unsettled"]):
        if time.monotonic() > deadline:
            raise ProofplayError(
                f"An earlier write to {warehouse.database} still waits for other replicas, so no new one "
                f"was begun. Check that most replicas of the cluster {warehouse.cluster} are running."
            )
        time.sleep(0.1)
    for table in warehouse.rows(SQL["replicated_tables"]):
        warehouse.execute(SQL["fetch_missing"], **table)
