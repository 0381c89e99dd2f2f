"""The gap map. A gap can last for months and a late line can close it, so it has no partitions."""

from contextlib import ExitStack

import dagster as dg

from proofplay_dagster.days import now_ms
from proofplay_dagster.defs import metadata, partitions
from proofplay_dagster.defs.resources import Proofplay
from proofplay_dagster.defs.rollups import rollups
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import mapping
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.stopwatch import Stopwatch


@dg.asset(
    deps=["plays", "screen_events", "set_aside_lines"],
    group_name="gaps",
    pool="gaps",
    kinds={"clickhouse"},
    freshness_policy=partitions.FRESH,
)
def gap_map(context: dg.AssetExecutionContext, proofplay: Proofplay) -> dg.MaterializeResult[None]:
    """For anything missing, the screen, the hours and the kind of cause. A day's backfill traces it again."""
    watch = Stopwatch()
    with proofplay.warehouse(context.run.run_id) as warehouse, ExitStack() as stack:
        try:
            reader = stack.enter_context(proofplay.reader())
        except ProofplayError as error:
            context.log.warning(f"Mapping what has been imported, without the broker. {error}")
            reader = None
        done = mapping.refresh(warehouse, reader)
        figures = {
            "through_batch": done.mark.batch,
            "screens_traced": done.screens,
            **metadata.timing(batches.counts(warehouse, done.batches).received, watch),
            **metadata.of_table(warehouse, "gap_entries"),
        }
    if done.mark.heard_ms:
        figures["seconds_behind"] = (now_ms() - done.mark.heard_ms) // 1000
    return dg.MaterializeResult(metadata=figures)


gaps_job = dg.define_asset_job(
    "map_gaps",
    [gap_map, rollups],
    description="Brings the gap map up to date, and any rollups that are behind.",
    tags={dg.MAX_RUNTIME_SECONDS_TAG: 3600},
)

refresh_gaps = dg.ScheduleDefinition(
    name="refresh_gaps",
    description="Runs with no new lines too: only the broker can tell a silent screen from a stalled import.",
    job=gaps_job,
    cron_schedule=partitions.REFRESH_CRON,
    execution_timezone=partitions.TIMEZONE,
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
