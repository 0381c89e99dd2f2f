"""The rollups that make reports of the whole network quick. They are right without this, but slower."""

from dataclasses import asdict
from datetime import date

import dagster as dg

from proofplay_dagster.defs.resources import ClickHouse
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.rollups import refreshing


@dg.asset(deps=["daily_delivery", "screen_windows"], group_name="summaries", kinds={"clickhouse"})
def rollups(context: dg.AssetExecutionContext, clickhouse: ClickHouse) -> dg.MaterializeResult[None]:
    """Each order's days, each screen's days and each city's hours: for pacing, previews and occupancy."""
    watch = Stopwatch()
    # After a day's summaries, that day. Otherwise, whatever a backfill or the catalogue has changed.
    period = [date.fromisoformat(context.partition_key)] * 2 if context.has_partition_key else []
    with clickhouse.warehouse(context.run.run_id) as warehouse:
        done = refreshing.refresh(warehouse, *period)
    return dg.MaterializeResult(metadata={**asdict(done), "seconds": round(watch.seconds, 3)})
