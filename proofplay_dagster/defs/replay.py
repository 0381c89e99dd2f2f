"""Replaying raw uploads, a partition for each day of receipt."""

from datetime import date

import dagster as dg

from proofplay_dagster.defs import metadata, partitions
from proofplay_dagster.defs.resources import ClickHouse
from proofplay_dagster.pipeline import replay
from proofplay_dagster.pipeline.importing.batches import Counts
from proofplay_dagster.pipeline.stopwatch import Stopwatch

GROUP = "recovery"


@dg.asset(
    deps=["raw_uploads"],
    partitions_def=partitions.days,
    backfill_policy=dg.BackfillPolicy.multi_run(1),
    group_name=GROUP,
    pool=GROUP,
    kinds={"clickhouse"},
)
def replayed_uploads(context: dg.AssetExecutionContext, clickhouse: ClickHouse) -> dg.MaterializeResult[None]:
    """Puts back the lines, received on this day, that the main tables have lost, and recalculates their days.

    Backfill it, oldest day first, to rebuild from raw uploads. It never runs by itself.
    """
    watch = Stopwatch()
    with clickhouse.warehouse(context.run.run_id) as warehouse:
        done = replay.day_of_receipt(warehouse, date.fromisoformat(context.partition_key), watch)
    counts = Counts(received=done.lines, accepted=done.restored, duplicates=done.lines - done.restored)
    return dg.MaterializeResult(metadata={**metadata.figures(counts, watch), "batches": done.batches})


replay_job = dg.define_asset_job("replay", [replayed_uploads], description="Replays a day's raw uploads.")
