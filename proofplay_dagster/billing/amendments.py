"""Applies a change to the catalogue: it guards the closed months, and works out the effect on money.

A close holds the catalogue's lock too, so no month can close between the check and the change.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

from proofplay_dagster.billing import closes, commitments, repricing
from proofplay_dagster.catalog import sheets, store
from proofplay_dagster.catalog.changes import CatalogPlan
from proofplay_dagster.catalog.kinds import KINDS, Key
from proofplay_dagster.catalog.load import plan_load
from proofplay_dagster.catalog.removal import plan_removal
from proofplay_dagster.catalog.revision import Revision, Timing
from proofplay_dagster.catalog.undo import plan_undo
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse

MAX_REASON = 500  # Characters.


@dataclass(frozen=True)
class Amendment:
    plan: CatalogPlan
    money: list[repricing.Effect] | None  # None if there is too much to price beforehand, as a note says.


def load(
    warehouse: Warehouse,
    paths: Iterable[Path],
    effective: date | None = None,
    *,
    backdate: bool = False,
    correction: bool = False,
    correct_closed: bool = False,
    reason: str = "",
    dry_run: bool = False,
    author: str | None = None,
) -> Amendment:
    """Merge files or folders into the catalogue, all or nothing. `Timing` explains the choices."""
    timing = Timing(effective, backdate, correction, correct_closed)
    return _amend(warehouse, partial(plan_load, sources=paths), timing, reason, dry_run, author)


def add(
    warehouse: Warehouse,
    source: str,
    tables: Mapping[str, Sequence[Mapping[str, object]]],
    author: str | None = None,
    *,
    timing: Timing | None = None,
    reason: str = "",
    dry_run: bool = False,
) -> Amendment:
    """Load rows that a program has made, such as `{"orders": [...]}`, with the columns of the files."""
    made = [sheets.from_rows(name, rows) for name, rows in tables.items() if rows]
    return add_sheets(warehouse, source, made, author, timing=timing, reason=reason, dry_run=dry_run)


def add_sheets(
    warehouse: Warehouse,
    source: str,
    made: Sequence[sheets.Sheet],
    author: str | None = None,
    *,
    timing: Timing | None = None,
    reason: str = "",
    dry_run: bool = False,
) -> Amendment:
    """Load sheets that come from no file. `source` names them in the history."""

    def planner(revision: Revision) -> CatalogPlan:
        return replace(plan_load(revision, made), source=source)

    return _amend(warehouse, planner, timing or Timing(), reason, dry_run, author)


def remove(
    warehouse: Warehouse,
    kind_name: str,
    keys: Iterable[Key],
    effective: date | None = None,
    *,
    correct_closed: bool = False,
    reason: str = "",
    dry_run: bool = False,
    author: str | None = None,
) -> Amendment:
    """Take entries of one kind out of the catalogue from a day on."""
    planner = partial(plan_removal, kind=KINDS[kind_name], keys=keys)
    return _amend(
        warehouse, planner, Timing(effective, correct_closed=correct_closed), reason, dry_run, author
    )


def undo(
    warehouse: Warehouse, version: int, reason: str, *, dry_run: bool = False, author: str | None = None
) -> Amendment:
    """Take a version's changes back. What that does to a closed month is the next invoice's adjustment."""
    _check_reason(reason)
    return _amend(warehouse, partial(plan_undo, version=version), Timing(), reason, dry_run, author)


def _check_reason(reason: str) -> None:
    if not 0 < len(reason.strip()) <= MAX_REASON:
        raise ProofplayError(
            phrase("Give a --reason of 1 to %(most)s characters. Nothing was changed.", most=MAX_REASON)
        )


def _amend(
    warehouse: Warehouse,
    planner: Callable[[Revision], CatalogPlan],
    timing: Timing,
    reason: str = "",
    dry_run: bool = False,
    author: str | None = None,
) -> Amendment:
    if reason or timing.correct_closed:
        _check_reason(reason)
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        plan = planner(Revision(writer, timing, closes.last_closed_day(writer)))
        if not plan.changes:
            return Amendment(plan, [])
        version = store.PREVIEW if dry_run else plan.version
        with (store.preview if dry_run else store.draft)(writer, plan) as drafter:
            plan = replace(plan, notes=[*plan.notes, *commitments.oversold(writer, version)])
            try:
                amendment = Amendment(plan, repricing.effect(writer, plan.base_version, version))
            except repricing.TooManyLines as error:
                amendment = Amendment(replace(plan, notes=[*plan.notes, error.args[0]]), None)
            if not dry_run:
                store.publish(drafter, plan, author, reason.strip())
    return amendment
