"""Keeping the rollups up with the summaries and the catalogue. Only the speed of reports depends on it."""

import time
from dataclasses import dataclass, replace
from datetime import date

from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER
from proofplay_dagster.pipeline.summaries.rollups import builds, order_days, screen_days
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

GRACE_SECONDS = 300  # For a reader that has chosen its builds.


@dataclass(frozen=True)
class Refreshed:
    whole_days: int = 0
    amended_days: int = 0
    amended_screens: int = 0  # Over those days.


def refresh(warehouse: Warehouse, first: date = BEGINNING, last: date = FOREVER) -> Refreshed:
    """Write a new build of each day that has changed, the latest first."""
    for row in warehouse.rows(SQL["superseded"], grace=GRACE_SECONDS):
        warehouse.execute(SQL["drop_partition"], **row)
    every = builds.compare(warehouse, first, last, terms.current_version(warehouse))
    # Record the changes that altered nothing, so that they need no checking again.
    builds.record(
        warehouse, [rollup for rollup in every if rollup.is_current and rollup.made_from != rollup.now]
    )
    written = [
        rollup for stale in reversed(every) if not stale.is_current for rollup in _write(warehouse, stale.day)
    ]
    amended = [len(rollup.changed_screens) for rollup in written if rollup.is_kept]
    return Refreshed(len(written) - len(amended), len(amended), sum(amended))


def _write(warehouse: Warehouse, day: date) -> list[builds.RollupDay]:
    """Returns how the day stood before, or nothing if another writer has just brought it up to date."""
    with warehouse.exclusive_writer(f"rollups-{day}") as writer:
        compared = builds.compare(writer, day, day, terms.current_version(writer))
        for rollup in (stale := [rollup for rollup in compared if not rollup.is_current]):
            # A number that no other day has, nor an attempt that died.
            build = max(time.time_ns(), rollup.build + 1)
            order_days.write(writer, day, build)
            screen_days.write(writer, rollup, build)
            # If the summaries have moved on meanwhile, this claims less than the rows have.
            builds.record(writer, [replace(rollup, build=build)])
        return stale
