"""Proving that a backup restores: into a scratch home, where it is compared with the running warehouse."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.operations.backups import (
    archive,
    filling,
    incremental,
    restoring,
    snapshot,
    standing,
    taking,
)
from proofplay_dagster.operations.backups.destination import open_destination
from proofplay_dagster.operations.backups.encryption import Damaged
from proofplay_dagster.pipeline.checks import checksums, findings, reconciliation
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse

SQL = statements(__file__)

# Rows are only ever added to these, so the warehouse must still have each row that the backup has.
_LEDGERS = ("closes", "invoices", "invoice_items", "credits", "catalog_versions", "corrections")


@dataclass(frozen=True)
class Passed:
    backup: str
    days: int
    lines: int


def run(warehouse: Warehouse, tell: Callable[[str], None] = lambda _: None) -> Passed:
    """It takes a backup first, so that no mending of the lines comes between the two sides."""
    home = warehouse.home
    with standing.attempting(home, "drill"):
        name = taking.to_destination(warehouse, tell, wait=True).name
        destination = open_destination(home.settings)
        backup = incremental.Reader(destination, name)
        with filling.scratch(home, backup) as settings:
            try:
                restoring.restore(settings, backup, restoring.Choices(), tell)
            except Damaged as error:
                for piece in backup.damaged_pieces():  # Or every later backup would count on it too.
                    destination.storage.delete(piece)
                taking.to_destination(warehouse, tell, wait=True)
                raise Damaged(
                    f"{error} A new backup has copied that part again. Check the destination's disk, and "
                    "run `proofplay backup --drill`."
                ) from None
            tell("Comparing it with the warehouse.")
            with open_warehouse(Home.open(settings)) as restored:
                if problems := [*_damage(restored), *differences(backup, restored, warehouse)]:
                    raise ProofplayError(
                        f"The backup {name} fails its drill.\n{findings.described(problems)}"
                    )
                lines = snapshot.count(restored, "plays") + snapshot.count(restored, "screen_events")
                passed = Passed(name, len(checksums.days_with_lines(restored)), lines)
        standing.change(home, lambda now: setattr(now, "drill_since_ms", days.now_ms()))
    return passed


def _damage(restored: Warehouse) -> Iterator[str]:
    for table in snapshot.tables(restored):
        for part in restored.rows(SQL["check"], table=table):
            if not part["is_passed"]:
                yield f"The part {part['part_path']} of {table} is damaged: {part['message']}"
    yield from reconciliation.everything(restored, quick=True).problems


def differences(backup: incremental.Reader, restored: Warehouse, live: Warehouse) -> Iterator[str]:
    loaded = batches.progress(restored).loaded
    for day in sorted({*checksums.days_with_lines(restored), *checksums.days_with_lines(live)}):
        if checksums.held(restored, [day], loaded) != checksums.held(live, [day], loaded):
            yield f"Its lines of {day} differ from the warehouse's."
    for table in _LEDGERS:
        then, now = (side.query(SQL["hashes"], table=table)[0].to_pylist() for side in (restored, live))
        if set(then) - set(now):
            yield f"It has rows of {table} that the warehouse has not."
        if len(then) != (due := backup.manifest.tables.get(table, archive.Table()).rows):
            yield f"It has {len(then):,} rows of {table}, but the warehouse had {due:,}."
