"""The gap map. A gap can last for months and a late line can close it, so it has no partitions."""

from contextlib import ExitStack
from datetime import date

import dagster as dg

from proofplay_dagster.days import now_ms
from proofplay_dagster.defs import metadata, partitions
from proofplay_dagster.defs.resources import Broker, ClickHouse
from proofplay_dagster.defs.rollups import rollups
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import mapping
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.stopwatch import Stopwatch

# A run with this tag, such as `2026-10-01/2026-10-07`, digests those days again from their lines.
RECALCULATE = "proofplay/recalculate"


@dg.asset(
    deps=["plays", "screen_events", "set_aside_lines"], group_name="gaps", pool="gaps", kinds={"clickhouse"}
)
def gap_map(
    context: dg.AssetExecutionContext, clickhouse: ClickHouse, broker: Broker
) -> dg.MaterializeResult[None]:
    """For anything missing, the screen, the hours and the kind of cause."""
    watch = Stopwatch()
    with clickhouse.warehouse(context.run.run_id) as warehouse, ExitStack() as stack:
        if period := context.run.tags.get(RECALCULATE):
            done = mapping.recalculate(warehouse, *map(date.fromisoformat, period.split("/")))
        else:
            try:
                reader = stack.enter_context(broker.reader())
            except ProofplayError as error:
                context.log.warning(f"Mapping what has been imported, without the broker. {error}")
                reader = None
            done = mapping.refresh(warehouse, reader)
        result = metadata.result(
            warehouse,
            "gap_entries",
            batches.counts(warehouse, done.batches),
            watch,
            through_batch=done.mark.batch,
            screens_traced=done.screens,
            seconds_behind=(now_ms() - done.mark.heard_ms) // 1000 if done.mark.heard_ms else 0,
        )
        return dg.MaterializeResult(metadata=result.metadata)


gaps_job = dg.define_asset_job(
    "map_gaps",
    [gap_map, rollups],
    description="Brings the gap map up to date, and any rollups that are behind.",
)

# It runs with nothing new too: only a look at the broker tells a silent screen from a stalled import.
refresh_gaps = dg.ScheduleDefinition(
    name="refresh_gaps",
    job=gaps_job,
    cron_schedule="*/10 * * * *",
    execution_timezone=partitions.TIMEZONE,
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
