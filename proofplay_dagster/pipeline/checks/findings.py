"""What the checks have found wrong. A finding stands until its own day, month or batches pass again."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace

import pyarrow as pa

from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)


@dataclass(frozen=True)
class Finding:
    check: str  # The asset and its check, as Dagster names them: `plays:lines_reconcile`.
    subject: str
    problem: str
    run_id: str = field(default="", compare=False)


def standing(warehouse: Warehouse) -> list[Finding]:
    return [Finding(**row) for row in warehouse.rows(SQL["standing"])]


def record(warehouse: Warehouse, failed: Collection[Finding], rechecked: Collection[Finding] = ()) -> None:
    """Store what a check has found. The `rechecked` findings that it did not find again are mended."""
    latest = {(finding.check, finding.subject): replace(finding, problem="") for finding in rechecked}
    latest |= {(finding.check, finding.subject): finding for finding in failed}
    changed = [replace(each, run_id=warehouse.run_id) for each in latest.values() if each not in rechecked]
    warehouse.insert("check_findings", pa.Table.from_pylist([asdict(finding) for finding in changed]))
