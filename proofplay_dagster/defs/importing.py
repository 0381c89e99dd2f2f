"""The import: broker to main tables. It is one op, so that its steps can work side by side."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import dagster as dg

from proofplay_dagster.defs import checks, metadata, partitions, sources
from proofplay_dagster.defs.metadata import Figures
from proofplay_dagster.defs.resources import Proofplay
from proofplay_dagster.pipeline import memory
from proofplay_dagster.pipeline.checks import reconciliation
from proofplay_dagster.pipeline.importing import batches, importer, main_tables, raw, stage
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

GROUP = "import"

# The assets that each of the three steps writes together.
_STEPS = (("raw_uploads",), ("staged_lines", "set_aside_lines"), main_tables.TABLES)


def _table(name: str, upstream: str | dg.AssetSpec, description: str) -> dg.AssetSpec:
    return dg.AssetSpec(
        name,
        deps=[upstream],
        description=description,
        group_name=GROUP,
        kinds={"clickhouse"},
        freshness_policy=partitions.FRESH,
    )


@dg.multi_asset(
    specs=[
        _table("raw_uploads", sources.upload_topic, "The uploads as received, in batches. Kept 35 days."),
        _table("staged_lines", "raw_uploads", "Lines that are parsed, checked and new. Kept 3 days."),
        _table("set_aside_lines", "raw_uploads", "What could not be accepted, with its bytes and reason."),
        _table("plays", "staged_lines", "Every airing, once. Its UUID expires after a month."),
        _table("screen_events", "staged_lines", "Every boot, heartbeat, shutdown and other event, once."),
    ],
    check_specs=[
        checks.spec(reconciliation.OFFSETS_CHECK, "Broker offsets = raw uploads + recorded holes."),
        checks.spec(
            reconciliation.LINES_CHECK,
            "Received = accepted + duplicates + set aside, and the lines are still as they were loaded.",
        ),
    ],
    can_subset=True,
    pool=GROUP,
)
def import_lines(
    context: dg.AssetExecutionContext, proofplay: Proofplay
) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
    """Runs the selected steps. When all three are, each works one batch behind the one before it."""
    memory.prepare_for_batches()
    selected = {key.to_user_string() for key in context.selected_asset_keys}
    stores, stages, loads = (not selected.isdisjoint(assets) for assets in _STEPS)
    timers, drained, staged, loaded = importer.StepTimers(), None, None, None
    with proofplay.warehouse(context.run.run_id) as warehouse:
        if stores and stages and loads:
            with proofplay.reader() as reader:
                drained, staged, result = importer.import_waiting(warehouse, reader, timers)
            loaded = result.batches
        else:
            if stores:
                with proofplay.reader() as reader:
                    drained = raw.drain(warehouse, reader, timers.storing)
            if stages:
                with closing(stage.staging(warehouse, timers.staging, ())) as staging:
                    staged = _as_range(list(staging))
            if loads:
                loaded = main_tables.load_waiting(warehouse, timers.loading, ()).batches
            if not selected:  # The checks alone look at every batch.
                reconciliation.everything(warehouse, quick=True)

        written: dict[str, Figures] = {}
        if drained is not None:
            if drained.expired_uploads:
                context.log.error(f"The broker dropped {drained.expired_uploads:,} uploads unread.")
            if drained.incident and drained.batches:
                context.log.error(raw.INCIDENTS[drained.incident])
            read = {"uploads": drained.uploads, "expired_uploads": drained.expired_uploads}
            if drained.uploads:  # The endpoint wrote them, and knows nothing of Dagster.
                context.log_event(dg.AssetMaterialization(sources.upload_topic.key, metadata=read))
            written |= check_stored(warehouse, drained.batches)
            written["raw_uploads"] |= {**read, "bytes": drained.bytes}
            written["raw_uploads"] |= metadata.timing(drained.lines, timers.storing)
        if staged is not None:
            written |= count_staged(warehouse, staged)
            written["staged_lines"] |= metadata.timing(written["staged_lines"]["lines_in"], timers.staging)
        if loaded is not None:
            written |= check_loaded(warehouse, loaded)
            written["plays"] |= metadata.timing(written["plays"]["rows"], timers.loading)
        yield from metadata.report(context, written)
        yield from checks.results(warehouse, context.selected_asset_check_keys)


def count_uploads(warehouse: Warehouse, stored: Sequence[int]) -> int:
    return int(warehouse.value(SQL["uploads"], batches=list(stored)))


def check_stored(warehouse: Warehouse, stored: Sequence[int]) -> dict[str, Figures]:
    reconciliation.check_stored(warehouse, _as_range(stored))
    return _with_tables(
        warehouse, raw_uploads={"rows": count_uploads(warehouse, stored), "batches": len(stored)}
    )


def count_staged(warehouse: Warehouse, staged: Sequence[int]) -> dict[str, Figures]:
    counts = batches.counts(warehouse, staged)
    fates = {
        "lines_in": counts.received,
        "lines_accepted": counts.accepted,
        "lines_duplicate": counts.duplicates,
        "lines_set_aside": counts.set_aside,
    }
    return _with_tables(warehouse, staged_lines=fates, set_aside_lines={"rows": counts.set_aside})


def check_loaded(warehouse: Warehouse, loaded: Sequence[int]) -> dict[str, Figures]:
    reconciliation.check_loaded(warehouse, _as_range(loaded))
    rows = warehouse.row(SQL["loaded"], batches=list(loaded))
    return _with_tables(warehouse, plays={"rows": rows["plays"]}, screen_events={"rows": rows["events"]})


def _with_tables(warehouse: Warehouse, **by_table: Figures) -> dict[str, Figures]:
    return {table: figures | metadata.of_table(warehouse, table) for table, figures in by_table.items()}


def _as_range(numbers: Sequence[int]) -> range:
    return range(min(numbers), max(numbers) + 1) if numbers else range(1, 1)


import_job = dg.define_asset_job(
    "import_uploads",
    [import_lines],
    description="Takes what waits in the broker to the main tables, and finishes what a failed run left.",
    # A run is bounded, so one that takes this long has hung, and is replaced.
    tags={dg.MAX_RUNTIME_SECONDS_TAG: 900, "dagster/priority": 2},
)
