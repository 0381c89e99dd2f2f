"""Keeping the rollups up with the summaries and the catalogue. Only the speed of reports depends on it."""

import time
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby

from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER
from proofplay_dagster.pipeline.summaries.rollups import builds, order_days, screen_days
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

GRACE_SECONDS = 300  # For a reader that has chosen its builds.
_SLOTS = 16  # The partitions that a day's builds take in turn. A build's is its number modulo this.


@dataclass(frozen=True)
class Refreshed:
    whole_days: int = 0
    amended_days: int = 0
    amended_screens: int = 0  # Over those days.


def refresh(warehouse: Warehouse, first: date = BEGINNING, last: date = FOREVER) -> Refreshed:
    """Write a new build of each day that has changed, the latest month first."""
    _drop_superseded(warehouse)
    every = builds.compare(warehouse, first, last, terms.current_version(warehouse))
    # Record the changes that altered nothing, so that they need no checking again.
    builds.record(
        warehouse, [rollup for rollup in every if rollup.is_current and rollup.made_from != rollup.now]
    )
    stale_days = [rollup.day for rollup in reversed(every) if not rollup.is_current]
    written = [
        rollup
        for month, its_days in groupby(stale_days, lambda day: f"{day:%Y-%m}")
        for rollup in _write(warehouse, month, sorted(its_days))
    ]
    amended = [len(rollup.changed_screens) for rollup in written if rollup.is_kept]
    return Refreshed(len(written) - len(amended), len(amended), sum(amended))


def _write(warehouse: Warehouse, month: str, its_days: list[date]) -> list[builds.RollupDay]:
    """Write some days of a month together. Returns how those that were still behind stood before."""
    with warehouse.exclusive_writer(f"rollups-{month}") as writer:
        version = terms.current_version(writer)
        stale = [
            rollup
            for rollup in builds.compare(writer, its_days[0], its_days[-1], version)
            if not rollup.is_current
        ]
        if stale:
            new = _numbered(writer, stale)
            order_days.write(writer, new)
            screen_days.write(writer, stale, new, version)
            # If the summaries have moved on meanwhile, this claims less than the rows have.
            builds.record(writer, new)
        return stale


def _numbered(writer: Warehouse, stale: list[builds.RollupDay]) -> list[builds.RollupDay]:
    """Give each day a number that no other has, nor an attempt that died, in the day's first free slot.

    If none is free, two builds share one. That only keeps the older for longer.
    """
    first = max(time.time_ns(), *(rollup.build for rollup in stale)) // _SLOTS + 1
    stored = writer.rows(SQL["stored_builds"], days=[rollup.day for rollup in stale])
    taken = {(row["day"], row["build"] % _SLOTS) for row in stored}

    def free_slot(day: date) -> int:
        return next((slot for slot in range(_SLOTS) if (day, slot) not in taken), 0)

    return [
        replace(rollup, build=(first + nth) * _SLOTS + free_slot(rollup.day))
        for nth, rollup in enumerate(stale)
    ]


def _drop_superseded(warehouse: Warehouse) -> None:
    for month in sorted({row["month"] for row in warehouse.rows(SQL["superseded"], grace=GRACE_SECONDS)}):
        with warehouse.exclusive_writer(f"rollups-{month}") as writer:  # Or a slot could be taken meanwhile.
            for row in writer.rows(SQL["superseded"], grace=GRACE_SECONDS):
                if row["month"] == month:
                    writer.execute(SQL["drop_partition"], table=row["table"], partition=row["partition"])
