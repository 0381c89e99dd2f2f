"""The checks' results. A check is red for as long as any of its findings stands, whichever run asks."""

from collections.abc import Collection, Iterator
from typing import Any

import dagster as dg

from proofplay_dagster.pipeline.checks import findings, reconciliation
from proofplay_dagster.warehouse.client import Warehouse


def spec(check: str, description: str) -> dg.AssetCheckSpec:
    key = dg.AssetCheckKey.from_user_string(check)
    return dg.AssetCheckSpec(key.name, asset=key.asset_key, description=description)


def results(warehouse: Warehouse, keys: Collection[dg.AssetCheckKey]) -> list[dg.AssetCheckResult]:
    return [dg.AssetCheckResult(**outcome) for outcome in _outcomes(warehouse, keys)]


def publish(instance: dg.DagsterInstance, warehouse: Warehouse) -> None:
    """Show how the books stand, after work that has checked them outside their assets' own runs."""
    keys = [dg.AssetCheckKey.from_user_string(check) for check in reconciliation.CHECKS]
    for outcome in _outcomes(warehouse, keys):
        instance.report_runless_asset_event(dg.AssetCheckEvaluation(**outcome))


def _outcomes(warehouse: Warehouse, keys: Collection[dg.AssetCheckKey]) -> Iterator[dict[str, Any]]:
    standing = findings.standing(warehouse)
    for key in keys:
        problems = [finding.problem for finding in standing if finding.check == key.to_user_string()]
        yield {
            "asset_key": key.asset_key,
            "check_name": key.name,
            "passed": not problems,
            "description": findings.described(problems) or None,
            "metadata": {"findings": len(problems)},
        }
