"""The summaries, a partition a day: refreshed every 10 minutes, recalculated by a backfill."""

from collections.abc import Iterator
from datetime import date

import dagster as dg

from proofplay_dagster.defs import metadata, partitions
from proofplay_dagster.defs.resources import ClickHouse
from proofplay_dagster.defs.rollups import rollups
from proofplay_dagster.pipeline import marks, reconciliation, summaries
from proofplay_dagster.pipeline.batches import Counts
from proofplay_dagster.pipeline.stopwatch import Stopwatch

GROUP = "summaries"

# A run with this tag reads only what changed. Any other, such as a backfill's, rebuilds its day.
REFRESH = {"proofplay/refresh": "true"}

_DESCRIPTIONS = {
    "order_windows": "Airings and airtime per order, content, verdict and 10-minute window.",
    "screen_windows": "Airings and airtime per screen, verdict and 10-minute window.",
    "daily_delivery": "Airings and airtime per order, screen, content, verdict and day. Invoices rest on it.",
}
_CHECKS = {
    name: dg.AssetCheckSpec(
        "equals_recount",
        asset=name,
        description="The airings and airtime that this run counted equal a plain recount of plays.",
    )
    for name in _DESCRIPTIONS
}


@dg.multi_asset(
    specs=[
        dg.AssetSpec(name, deps=["plays"], description=description, group_name=GROUP, kinds={"clickhouse"})
        for name, description in _DESCRIPTIONS.items()
    ],
    check_specs=list(_CHECKS.values()),
    partitions_def=partitions.days,
    backfill_policy=dg.BackfillPolicy.multi_run(1),
    pool=GROUP,
)
def summarize_day(
    context: dg.AssetExecutionContext, clickhouse: ClickHouse
) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
    watch, day = Stopwatch(), date.fromisoformat(context.partition_key)
    with clickhouse.warehouse(context.run.run_id) as warehouse:
        if REFRESH.items() <= context.run.tags.items():
            before = reconciliation.sums(warehouse, day)
            done = summaries.refresh(warehouse, day, watch)
        else:
            before, done = None, summaries.recalculate(warehouse, day, watch)
        problems = reconciliation.summaries(warehouse, day, before)
        for name, spec in _CHECKS.items():
            yield metadata.result(
                warehouse,
                name,
                Counts(received=done.lines_judged, accepted=done.lines_judged),
                watch,
                through_batch=done.mark.batch,
                catalog_version=done.mark.catalog_version,
                method="recalculation" if done.in_full else "refresh",
            )
            yield metadata.check(spec, [problems[name]] if name in problems else [])


summaries_job = dg.define_asset_job(
    "summarize",
    [summarize_day],
    description="Recalculates a day's summaries from its lines, or refreshes them.",
)

refresh_job = dg.define_asset_job(
    "summarize_and_roll_up", [summarize_day, rollups], description="A day's summaries, and then its rollups."
)


@dg.schedule(
    job=refresh_job,
    cron_schedule="*/10 * * * *",
    execution_timezone=partitions.TIMEZONE,
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
def refresh_summaries(
    context: dg.ScheduleEvaluationContext, clickhouse: ClickHouse
) -> list[dg.RunRequest] | dg.SkipReason:
    """Refreshes each day that new lines, however late, or a change to the catalogue have touched."""
    with clickhouse.warehouse() as warehouse:
        stale = [day.isoformat() for day in reversed(marks.stale_days(warehouse))]
    queued = context.instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED], tags=REFRESH))
    asked = {run.tags.get("dagster/partition") for run in queued}
    return [
        # A schedule's run keys last one tick. The priority puts it ahead of a backfill's many runs.
        dg.RunRequest(run_key=day, partition_key=day, tags={**REFRESH, "dagster/priority": "1"})
        for day in stale
        if day not in asked and partitions.days.has_partition_key(day)  # One bad key would fail the tick.
    ] or dg.SkipReason("No day has changed.")
