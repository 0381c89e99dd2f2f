"""The import: broker to main tables. One op, so that its steps can work side by side."""

from collections.abc import Iterator

import dagster as dg

from proofplay_dagster.defs import metadata
from proofplay_dagster.defs.resources import Broker, ClickHouse
from proofplay_dagster.pipeline.checks import reconciliation
from proofplay_dagster.pipeline.importing import batches, importer, raw
from proofplay_dagster.pipeline.importing.batches import Counts

GROUP = "import"

offsets_reconcile = dg.AssetCheckSpec(
    "offsets_reconcile",
    asset="raw_uploads",
    description="In this run's batches, broker offsets = raw uploads + recorded holes.",
)
lines_reconcile = dg.AssetCheckSpec(
    "lines_reconcile",
    asset="plays",
    description="In this run's batches, received = accepted + duplicates + set aside, by the tables' rows.",
)


def _table(name: str, upstream: str, description: str) -> dg.AssetSpec:
    return dg.AssetSpec(
        name, deps=[upstream], description=description, group_name=GROUP, kinds={"clickhouse"}
    )


@dg.multi_asset(
    pool=GROUP,
    specs=[
        dg.AssetSpec(
            "raw_uploads",
            description="The players' uploads as received, in numbered batches. Kept 35 days.",
            group_name=GROUP,
            kinds={"kafka", "clickhouse"},
        ),
        _table("staged_lines", "raw_uploads", "Lines that are parsed, checked and new. Kept 3 days."),
        _table(
            "set_aside_lines", "raw_uploads", "What could not be accepted, with its bytes, origin and reason."
        ),
        _table("plays", "staged_lines", "Every airing, once. Its UUID expires after a month."),
        _table("screen_events", "staged_lines", "Every boot, heartbeat, shutdown and other event, once."),
    ],
    check_specs=[offsets_reconcile, lines_reconcile],
)
def import_lines(
    context: dg.AssetExecutionContext, clickhouse: ClickHouse, broker: Broker
) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
    watches = importer.StepTimers()
    with clickhouse.warehouse(context.run.run_id) as warehouse, broker.reader() as reader:
        stored, staged, loaded = importer.import_waiting(warehouse, reader, watches)
        if stored.expired_uploads:
            context.log.error(f"The broker dropped {stored.expired_uploads:,} uploads before they were read.")
        if stored.incident and stored.batches:
            context.log.error(raw.INCIDENTS[stored.incident])
        yield metadata.result(
            warehouse,
            "raw_uploads",
            Counts(received=stored.lines, accepted=stored.lines),
            watches.storing,
            batches=len(stored.batches),
            uploads=stored.uploads,
            bytes=stored.bytes,
            expired_uploads=stored.expired_uploads,
        )
        yield metadata.check(offsets_reconcile, reconciliation.uploads(warehouse, stored.batches))

        counts = batches.counts(warehouse, staged)
        for table in ("staged_lines", "set_aside_lines"):
            yield metadata.result(warehouse, table, counts, watches.staging)

        books = reconciliation.lines(warehouse, loaded.batches)
        yield metadata.result(warehouse, "plays", books.counts, watches.loading, rows=loaded.plays)
        yield metadata.result(warehouse, "screen_events", books.counts, watches.loading, rows=loaded.events)
        yield metadata.check(lines_reconcile, books.problems)


import_job = dg.define_asset_job(
    "import_uploads",
    [import_lines],
    description="Takes what waits in the broker to the main tables, and finishes what a failed run left.",
    # A run is bounded, so one that takes this long has hung, and is replaced.
    tags={"dagster/max_runtime": 900, "dagster/priority": 2},
)
