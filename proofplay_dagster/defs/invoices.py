"""The invoices, a partition a month. Only `proofplay invoice close` writes them, so no run can alter one."""

from datetime import timedelta

import dagster as dg

from proofplay_dagster.billing import closes, drafts, issued
from proofplay_dagster.defs import checks, partitions
from proofplay_dagster.defs.metadata import Figures
from proofplay_dagster.defs.resources import Proofplay
from proofplay_dagster.operations.recovery import rebuilding
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.months import Month

GROUP = "billing"

months = dg.MonthlyPartitionsDefinition(
    start_date=partitions.days.start.strftime("%Y-%m"),
    timezone=partitions.TIMEZONE,
    fmt="%Y-%m",
    end_offset=1,
)


# This month, and a first one that began before the first day, have days that are no partition.
_ITS_DAYS = dg.TimeWindowPartitionMapping(allow_nonexistent_upstream_partitions=True)


@dg.asset(
    deps=[dg.AssetDep("daily_delivery", partition_mapping=_ITS_DAYS)],
    partitions_def=months,
    backfill_policy=dg.BackfillPolicy.multi_run(12),
    group_name=GROUP,
    kinds={"clickhouse"},
    freshness_policy=dg.FreshnessPolicy.time_window(timedelta(days=45), warn_window=timedelta(days=38)),
)
def invoices(context: dg.AssetExecutionContext, proofplay: Proofplay) -> dg.MaterializeResult[None]:
    """An invoice per order and month: frozen once the month is closed, and provisional until then."""
    with proofplay.warehouse(context.run.run_id) as warehouse:
        for key in context.partition_keys:
            context.add_asset_metadata(_figures(warehouse, Month.parse(key)), partition_key=key)
    return dg.MaterializeResult()


def _figures(warehouse: Warehouse, month: Month) -> Figures:
    ledger = closes.ledger(warehouse)
    facts: Figures
    if close := closes.find(warehouse, month):
        billed = issued.invoices(warehouse, month)
        facts = {
            "state": "closed",
            "closed_by": close.closed_by,
            "closed_at": close.closed_at.isoformat(),
            "through_batch": close.batch,
            "catalog_version": close.catalog_version,
        }
    elif ledger and month < ledger[0].month:
        billed, facts = [], {"state": "before the first close"}
    else:
        billed, facts = drafts.preview(warehouse, month).invoices, {"state": "provisional"}
    money = ("amount", "adjustment", "total", "credits", "payable")
    sums = {name: float(sum(getattr(invoice, name) for invoice in billed)) for name in money}  # To plot.
    return {**facts, "invoices": len(billed), **sums}


@dg.asset_check(asset=invoices, pool=GROUP)
def equals_lines_at_close(
    context: dg.AssetCheckExecutionContext, proofplay: Proofplay
) -> dg.AssetCheckResult:
    """Each invoice equals a recount of the lines, as of the batch and catalogue version of its close."""
    with proofplay.warehouse(context.run.run_id) as warehouse:
        closed = [close.month for close in closes.ledger(warehouse)]
        first, last = partitions.range_of(context.run.tags)
        # Run by itself, the check has no partition, and takes the last closed month.
        for month in [month for month in closed if first <= str(month) <= last] if first else closed[-1:]:
            rebuilding.audit_month(warehouse, month)
        (result,) = checks.results(warehouse, [dg.AssetCheckKey.from_user_string(rebuilding.INVOICES_CHECK)])
    return result


# These are two jobs because the recount reads every line of the month, and a close should not wait for it.
invoices_job = dg.define_asset_job(
    "show_invoices",
    dg.AssetSelection.assets(invoices).without_checks(),
    description="Records a month's totals. It closes nothing.",
)
audit_job = dg.define_asset_job(
    "audit_invoices",
    dg.AssetSelection.assets(invoices),
    description="Recounts a closed month's invoices from the lines.",
    tags={dg.MAX_RUNTIME_SECONDS_TAG: 12 * 3600},
)


@dg.sensor(
    job=audit_job,
    minimum_interval_seconds=300,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Records each month's invoices once after its close, and recounts them from the lines.",
)
def closed_month_sensor(
    context: dg.SensorEvaluationContext, proofplay: Proofplay
) -> dg.SensorResult | dg.SkipReason:
    with proofplay.warehouse() as warehouse:
        closed = [str(close.month) for close in closes.ledger(warehouse)]
    if new := [
        month for month in closed if month > (context.cursor or "") and months.has_partition_key(month)
    ]:
        return dg.SensorResult([dg.RunRequest(partition_key=month) for month in new], cursor=new[-1])
    return dg.SkipReason("No month has been closed since the last recount.")
