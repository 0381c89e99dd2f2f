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

GRACE_SECONDS = 300  # For a reader that has chosen its generations.


@dataclass(frozen=True)
class Refreshed:
    whole_days: int = 0
    amended_days: int = 0
    amended_screens: int = 0  # Over those days.


def refresh(warehouse: Warehouse, first: date = BEGINNING, last: date = FOREVER) -> Refreshed:
    """Write a new generation of each day that has changed, the latest first."""
    for row in warehouse.rows(SQL["superseded"], grace=GRACE_SECONDS):
        warehouse.execute(SQL["drop_partition"], **row)
    every = builds.compare(warehouse, first, last, terms.current_version(warehouse))
    # So that nobody need look at the same changes again.
    builds.record(warehouse, [own for own in every if own.is_current and own.made_from != own.now])
    written = [
        own for stale in reversed(every) if not stale.is_current for own in _write(warehouse, stale.day)
    ]
    amended = [len(own.changed_screens) for own in written if own.is_kept]
    return Refreshed(len(written) - len(amended), len(amended), sum(amended))


def _write(warehouse: Warehouse, day: date) -> list[builds.Day]:
    """The day as it was found, unless another writer has just done it."""
    with warehouse.exclusive_writer(f"rollups-{day}") as writer:
        found = builds.compare(writer, day, day, terms.current_version(writer))
        for own in (stale := [own for own in found if not own.is_current]):
            # Never that of an attempt that died, nor of another day.
            generation = max(time.time_ns(), own.generation + 1)
            order_days.write(writer, own, generation)
            screen_days.write(writer, own, generation)
            # If the summaries have moved on meanwhile, this claims less than the rows have.
            builds.record(writer, [replace(own, generation=generation)])
        return stale
