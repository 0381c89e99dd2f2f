"""The rollups that make reports of the whole network quick. The reports are right without them."""

from dataclasses import asdict
from datetime import date

import dagster as dg
from pydantic import Field

from proofplay_dagster.catalog.terms import BEGINNING, FOREVER
from proofplay_dagster.defs import metadata, partitions
from proofplay_dagster.defs.resources import Proofplay
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries.rollups import refreshing


class RollupsConfig(dg.Config):
    first_day: str = Field(default=str(BEGINNING), description="Leave earlier days for another run.")
    last_day: str = Field(default=str(FOREVER), description="Leave later days for another run.")


@dg.asset(
    deps=["daily_delivery", "screen_windows"],
    group_name="summaries",
    kinds={"clickhouse"},
    freshness_policy=partitions.FRESH,
)
def rollups(
    context: dg.AssetExecutionContext, config: RollupsConfig, proofplay: Proofplay
) -> dg.MaterializeResult[None]:
    """Each order's days, each screen's days and each city's hours: for pacing, previews and occupancy."""
    watch, period = Stopwatch(), map(date.fromisoformat, (config.first_day, config.last_day))
    with proofplay.warehouse(context.run.run_id) as warehouse:
        done = refreshing.refresh(warehouse, *period)
        rows = metadata.row_count(warehouse, "screen_days")
    return dg.MaterializeResult(metadata={**asdict(done), **rows, "seconds": round(watch.seconds, 3)})
