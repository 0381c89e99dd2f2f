"""What every materialization and check reports, under the same names, as numbers that the UI plots."""

from collections.abc import Collection

import dagster as dg

from proofplay_dagster.pipeline.checks.reconciliation import SUMMARIES
from proofplay_dagster.pipeline.importing.batches import Counts
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.warehouse import schema
from proofplay_dagster.warehouse.client import Warehouse


def figures(counts: Counts, watch: Stopwatch) -> dict[str, float]:
    return {
        "lines_in": counts.received,
        "lines_accepted": counts.accepted,
        "lines_duplicate": counts.duplicates,
        "lines_set_aside": counts.set_aside,
        "lines_per_second": round(counts.received / watch.seconds),
        "seconds": round(watch.seconds, 3),
        **{f"seconds_{part}": round(seconds, 3) for part, seconds in watch.parts.items()},
    }


def result(
    warehouse: Warehouse, table: str, counts: Counts, watch: Stopwatch, **more: int | str
) -> dg.MaterializeResult[None]:
    """The materialization of the asset that is named after `table`."""
    return dg.MaterializeResult(
        asset_key=table, metadata={**figures(counts, watch), **more, **of_table(warehouse, table)}
    )


def of_table(warehouse: Warehouse, table: str) -> dict[str, str | dg.TableSchema]:
    columns = [
        dg.TableColumn(column["name"], column["type"], column["comment"] or None)
        for column in schema.columns(warehouse, table, "summaries" if table in SUMMARIES else None)
    ]
    return {
        "dagster/table_name": f"{warehouse.database}.{table}",
        "dagster/column_schema": dg.TableSchema(columns),
    }


def check(spec: dg.AssetCheckSpec, problems: Collection[str]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        asset_key=spec.asset_key,
        check_name=spec.name,
        passed=not problems,
        description=" ".join(problems) or None,
    )
