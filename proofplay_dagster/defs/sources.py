"""The two inputs that no run writes: the broker's topic and the catalogue."""

import dagster as dg

from proofplay_dagster.catalog import history
from proofplay_dagster.defs.resources import Proofplay

upload_topic = dg.AssetSpec(
    "upload_topic",
    description="The uploads that the endpoint has confirmed, waiting in Kafka or RabbitMQ.",
    group_name="import",
    kinds={"kafka"},
)

catalog = dg.AssetSpec(
    "catalog",
    description="Screens, orders and their terms. Each load, make-good or removal makes a new version.",
    group_name="catalog",
    kinds={"clickhouse"},
)


@dg.sensor(
    minimum_interval_seconds=60,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Records a materialization for each new version of the catalogue, so that a load need not.",
)
def catalog_sensor(context: dg.SensorEvaluationContext, proofplay: Proofplay) -> dg.SensorResult:
    with proofplay.warehouse() as warehouse:
        versions = history.versions(warehouse)
    return dg.SensorResult(
        asset_events=[
            dg.AssetMaterialization(catalog.key, metadata={**row, "loaded_at": row["loaded_at"].isoformat()})
            for row in versions
            if row["version"] > int(context.cursor or 0)
        ],
        cursor=str(versions[-1]["version"] if versions else 0),
    )
