"""The summaries, a partition a day: refreshed every 10 minutes, recalculated by a backfill."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import dagster as dg
from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.defs import metadata, partitions
from proofplay_dagster.defs.resources import ClickHouse
from proofplay_dagster.defs.rollups import rollups
from proofplay_dagster.pipeline.checks import reconciliation
from proofplay_dagster.pipeline.importing.batches import Counts
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster.warehouse.client import Warehouse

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
    is_refresh = REFRESH.items() <= context.run.tags.items()
    problems: dict[str, list[str]] = {name: [] for name in _CHECKS}
    with clickhouse.warehouse(context.run.run_id) as warehouse:
        failures = []
        for key in reversed(context.partition_keys):
            try:
                figures, found = _summarize(warehouse, date.fromisoformat(key), is_refresh)
            except DatabaseError as failure:  # One day must not keep its neighbours behind.
                failures.append(failure)
                continue
            for name in _CHECKS:
                context.add_asset_metadata(figures, name, key)
                problems[name] += [found[name]] if name in found else []
        if failures:
            raise failures[0]
        for name, spec in _CHECKS.items():
            yield dg.MaterializeResult(asset_key=name, metadata=metadata.of_table(warehouse, name))
            yield metadata.check(spec, problems[name])


def _summarize(warehouse: Warehouse, day: date, is_refresh: bool) -> tuple[dict[str, Any], dict[str, str]]:
    watch = Stopwatch()
    before = reconciliation.sums(warehouse, day) if is_refresh else None
    done = (summarizing.refresh if is_refresh else summarizing.recalculate)(warehouse, day, watch)
    figures = {
        **metadata.figures(Counts(received=done.lines_judged, accepted=done.lines_judged), watch),
        "through_batch": done.watermark.batch,
        "catalog_version": done.watermark.catalog_version,
        "method": "recalculation" if done.in_full else "refresh",
    }
    failed = reconciliation.summaries(warehouse, day, before)
    return figures, {finding.check.partition(":")[0]: finding.problem for finding in failed}


summaries_job = dg.define_asset_job(
    "summarize",
    [summarize_day],
    description="Recalculates a day's summaries from its lines, or refreshes them.",
)

refresh_job = dg.define_asset_job(
    "summarize_and_roll_up", [summarize_day, rollups], description="Some days' summaries, then their rollups."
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
        stale = watermarks.stale_days(warehouse)
    queued = context.instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED], tags=REFRESH))
    asked = {key for run in queued for key in partitions.of_run(run.tags)}
    # One bad key would fail the tick.
    due = [day for day in stale if str(day) not in asked and partitions.days.has_partition_key(str(day))]
    return [
        # A schedule's run keys last one tick. The priority puts it ahead of a backfill's many runs.
        dg.RunRequest(run_key=max(tags.values()), tags={**tags, **REFRESH, "dagster/priority": "1"})
        for tags in partitions.in_runs(due)
    ] or dg.SkipReason("No day has changed.")
