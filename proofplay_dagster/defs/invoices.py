"""The invoices, a partition a month. Only `proofplay invoice close` writes them, so no run can alter one."""

import dagster as dg

from proofplay_dagster.billing import audit, closes, drafts, issued
from proofplay_dagster.billing.months import Month
from proofplay_dagster.defs import partitions
from proofplay_dagster.defs.resources import ClickHouse

GROUP = "billing"

_MAX_PROBLEMS_SHOWN = 20

months = dg.MonthlyPartitionsDefinition(
    start_date=partitions.days.start.strftime("%Y-%m"),
    timezone=partitions.TIMEZONE,
    fmt="%Y-%m",
    end_offset=1,
)


@dg.asset(deps=["daily_delivery"], partitions_def=months, group_name=GROUP, kinds={"clickhouse"})
def invoices(context: dg.AssetExecutionContext, clickhouse: ClickHouse) -> dg.MaterializeResult[None]:
    """An invoice per order and month: frozen once the month is closed, and provisional until then."""
    month = Month.parse(context.partition_key)
    facts: dict[str, int | str]
    with clickhouse.warehouse(context.run.run_id) as warehouse:
        ledger = closes.ledger(warehouse)
        if close := closes.find(warehouse, month):
            found = issued.invoices(warehouse, month)
            facts = {
                "state": "closed",
                "closed_by": close.closed_by,
                "closed_at": close.closed_at.isoformat(),
                "through_batch": close.batch,
                "catalog_version": close.catalog_version,
            }
        elif ledger and month < ledger[0].month:
            found, facts = [], {"state": "before the first close"}
        else:
            found, facts = drafts.preview(warehouse, month).invoices, {"state": "provisional"}
    money = ("amount", "adjustment", "total", "credits", "payable")
    sums = {name: f"{sum(getattr(invoice, name) for invoice in found) or '0.00'}" for name in money}
    return dg.MaterializeResult(metadata={**facts, "invoices": len(found), **sums})


@dg.asset_check(asset=invoices, pool=GROUP)
def equals_lines_at_close(
    context: dg.AssetCheckExecutionContext, clickhouse: ClickHouse
) -> dg.AssetCheckResult:
    """Each invoice equals a recount of the lines, as of the batch and catalogue version of its close."""
    with clickhouse.warehouse(context.run.run_id) as warehouse:
        closed = [str(close.month) for close in closes.ledger(warehouse)]
        # Run by itself, the check has no partition, and takes the last closed month.
        month = context.run.tags.get("dagster/partition") or max(closed, default="")
        if month not in closed:
            return dg.AssetCheckResult(passed=True, description="There are no closed invoices to recount.")
        problems = audit.problems(warehouse, Month.parse(month))
    return dg.AssetCheckResult(
        passed=not problems,
        description=" ".join(problems[:_MAX_PROBLEMS_SHOWN]) or None,
        metadata={"month": month, "problems": len(problems)},
    )


# Apart, because the recount reads every line of the month, and a close should not wait for it.
invoices_job = dg.define_asset_job(
    "show_invoices",
    dg.AssetSelection.assets(invoices).without_checks(),
    description="Records a month's totals. It closes nothing.",
)
audit_job = dg.define_asset_job(
    "audit_invoices",
    dg.AssetSelection.assets(invoices),
    description="Recounts a closed month's invoices from the lines.",
    tags={"dagster/max_runtime": 12 * 3600},
)


@dg.sensor(job=audit_job, minimum_interval_seconds=300, default_status=dg.DefaultSensorStatus.RUNNING)
def closed_month_sensor(
    context: dg.SensorEvaluationContext, clickhouse: ClickHouse
) -> dg.SensorResult | dg.SkipReason:
    """Has each month recounted once after its close."""
    with clickhouse.warehouse() as warehouse:
        closed = [str(close.month) for close in closes.ledger(warehouse)]
    if new := [
        month for month in closed if month > (context.cursor or "") and months.has_partition_key(month)
    ]:
        return dg.SensorResult([dg.RunRequest(partition_key=month) for month in new], cursor=new[-1])
    return dg.SkipReason("No month has been closed since the last recount.")
