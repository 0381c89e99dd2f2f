"""The rollups that make reports of the whole network quick. They are right without this, but slower."""

from dataclasses import asdict
from datetime import date

import dagster as dg

from proofplay_dagster.defs import partitions
from proofplay_dagster.defs.resources import ClickHouse
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries.rollups import refreshing


@dg.asset(deps=["daily_delivery", "screen_windows"], group_name="summaries", kinds={"clickhouse"})
def rollups(context: dg.AssetExecutionContext, clickhouse: ClickHouse) -> dg.MaterializeResult[None]:
    """Each order's days, each screen's days and each city's hours: for pacing, previews and occupancy."""
    watch = Stopwatch()
    # After some days' summaries, those days. Otherwise, whatever a backfill or the catalogue has changed.
    keys = partitions.of_run(context.run.tags)
    period = [date.fromisoformat(key) for key in (keys[0], keys[-1]) if key]
    with clickhouse.warehouse(context.run.run_id) as warehouse:
        done = refreshing.refresh(warehouse, *period)
    return dg.MaterializeResult(metadata={**asdict(done), "seconds": round(watch.seconds, 3)})
