"""Replaying raw uploads, a partition for each day of receipt."""

from collections.abc import Iterator
from datetime import date

import dagster as dg

from proofplay_dagster.defs import checks, metadata, partitions, summaries
from proofplay_dagster.defs.resources import Proofplay
from proofplay_dagster.operations.recovery.rebuilding import Rebuild, rebuilding
from proofplay_dagster.operations.recovery.replay import LinesLost
from proofplay_dagster.pipeline import memory
from proofplay_dagster.pipeline.stopwatch import Stopwatch

GROUP = "recovery"


@dg.asset(
    deps=["raw_uploads"],
    partitions_def=partitions.days,
    backfill_policy=partitions.BACKFILL,
    group_name=GROUP,
    pool=GROUP,
    kinds={"clickhouse"},
)
def replayed_uploads(context: dg.AssetExecutionContext, proofplay: Proofplay) -> dg.MaterializeResult[None]:
    """The uploads received on a day, read again to mend the lines of whichever days they hold.

    It never runs by itself. To mend the day on which lines were played, backfill `daily_delivery`.
    """
    memory.prepare_for_batches()
    by_day: dict[str, metadata.Figures] = {}
    failures = []
    with proofplay.warehouse(context.run.run_id) as warehouse:
        with rebuilding(warehouse) as rebuild:
            for key in context.partition_keys:
                try:
                    by_day[key] = rebuild.day_of_receipt(date.fromisoformat(key), Stopwatch())
                except LinesLost as failure:
                    context.log.error(f"{key} failed. {failure}")
                    failures.append(failure)
        for event in written_by(rebuild):
            context.log_event(event)
        checks.publish(context.instance, warehouse)
    for key, figures in by_day.items():
        if failures:  # A result would cover all of the run's days.
            context.log_event(dg.AssetMaterialization(context.asset_key, metadata=figures, partition=key))
        else:
            context.add_asset_metadata(figures, partition_key=key)
    if failures:
        raise failures[0]
    return dg.MaterializeResult()


def written_by(rebuild: Rebuild) -> Iterator[dg.AssetMaterialization]:
    yield from metadata.followed(rebuild)
    days = [day for day in rebuild.recalculated if partitions.days.has_partition_key(str(day))]
    for day, name, figures in summaries.day_figures(rebuild.warehouse, days):
        yield dg.AssetMaterialization(name, "Recalculated after a replay.", figures, str(day))


replay_job = dg.define_asset_job(
    "replay", [replayed_uploads], description="Reads the raw uploads of some days of receipt again."
)
