"""Changing the catalogue with the books in view: never in a closed month, and with the effect on money.

A close holds the catalogue's lock too, so no month can close between the check and the change.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

from proofplay_dagster.billing import closes, repricing
from proofplay_dagster.catalog import load as loading
from proofplay_dagster.catalog import removal, store
from proofplay_dagster.catalog.changes import Plan
from proofplay_dagster.catalog.kinds import Key
from proofplay_dagster.warehouse.client import Warehouse


@dataclass(frozen=True)
class Amendment:
    plan: Plan
    money: list[repricing.Effect] | None  # None if there is too much to price beforehand, as a note says.


def load(
    warehouse: Warehouse,
    paths: Iterable[Path],
    effective: date | None = None,
    *,
    backdate: bool = False,
    dry_run: bool = False,
    author: str | None = None,
) -> Amendment:
    """Merge files or folders into the catalogue, all or nothing."""
    planner = partial(loading.plan, paths=paths, effective=effective, backdate=backdate)
    return _amend(warehouse, planner, dry_run, author)


def remove(
    warehouse: Warehouse,
    kind_name: str,
    keys: Iterable[Key],
    effective: date | None = None,
    *,
    dry_run: bool = False,
    author: str | None = None,
) -> Amendment:
    """Take `screens`, `hours`, `orders` or `bookings` out of the catalogue from a day on."""
    planner = partial(removal.plan, kind_name=kind_name, keys=keys, effective=effective)
    return _amend(warehouse, planner, dry_run, author)


def _amend(
    warehouse: Warehouse, planner: Callable[..., Plan], dry_run: bool, author: str | None
) -> Amendment:
    with warehouse.exclusive_writer("catalog") as writer:
        plan = planner(writer, last_closed=closes.last_closed_day(writer))
        if not plan.changes:
            return Amendment(plan, [])
        with store.draft(writer, plan):
            try:
                amendment = Amendment(plan, repricing.effect(writer, plan.base_version, plan.version))
            except repricing.TooManyLines as error:
                amendment = Amendment(replace(plan, notes=[*plan.notes, error.args[0]]), None)
            if not dry_run:
                store.publish(writer, plan, author)
    return amendment
