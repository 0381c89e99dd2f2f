"""What the checks have found wrong. A finding stands until its own day, month or batches pass again."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace

import pyarrow as pa

from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

_SHOWN = 20


@dataclass(frozen=True)
class Finding:
    check: str  # The asset and its check, as Dagster names them: `plays:lines_reconcile`.
    subject: str
    problem: str
    run_id: str = field(default="", compare=False)


def standing(warehouse: Warehouse, checks: Collection[str] = (), subject: str = "") -> list[Finding]:
    """Every finding that has not been mended, or those of some checks or of one subject."""
    return [Finding(**row) for row in warehouse.rows(SQL["standing"], checks=list(checks), subject=subject)]


def as_one(check: str, subject: str, problems: Sequence[str]) -> list[Finding]:
    """One finding for a subject that has problems, and none for one that has not."""
    return [Finding(check, subject, described(problems))] if problems else []


def described(problems: Sequence[str]) -> str:
    more = f" There are {len(problems) - _SHOWN:,} more problems." if len(problems) > _SHOWN else ""
    return " ".join(problems[:_SHOWN]) + more


def record(warehouse: Warehouse, failed: Collection[Finding], rechecked: Collection[Finding] = ()) -> None:
    """Store what a check has found. The `rechecked` findings that it did not find again are mended."""
    latest = {(finding.check, finding.subject): replace(finding, problem="") for finding in rechecked}
    latest |= {(finding.check, finding.subject): finding for finding in failed}
    changed = [replace(each, run_id=warehouse.run_id) for each in latest.values() if each not in rechecked]
    warehouse.insert("check_findings", pa.Table.from_pylist([asdict(finding) for finding in changed]))
