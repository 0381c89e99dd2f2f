"""The Parquet files follow late lines and corrections, in a folder and in a bucket."""

from datetime import date
from decimal import Decimal

import dagster as dg
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from proofplay_dagster.bi import parquet, refreshing
from proofplay_dagster.definitions import defs
from proofplay_dagster.defs import bi
from proofplay_dagster.defs.resources import Proofplay
from proofplay_dagster.operations.corrections.requests import VoidLines
from proofplay_dagster.storage import open_storage
from proofplay_dagster_tests.billing.conftest import ORDERS
from proofplay_dagster_tests.network import plays

OCTOBER = [date(2026, 10, day) for day in (5, 6, 7)]


def counted(storage):
    """The airings, and the money of each day, as a reader of the files gets them."""
    delivery = pq.read_table("delivery", filesystem=storage.files).to_pylist()
    airings = pq.read_table("airings", filesystem=storage.files, filters=pc.field("verdict") == "billable")
    return airings.num_rows, {row["day"].day: row["amount"] for row in delivery}


def tick(schedule, instance):
    with dg.build_schedule_context(
        instance, resources={"proofplay": Proofplay()}, repository_def=defs.get_repository_def()
    ) as context:
        return schedule.evaluate_tick(context).run_requests


@pytest.fixture
def instance():
    with dg.instance_for_test() as instance:
        yield instance


def test_the_files_follow_late_lines_a_cap_a_void_and_a_close(
    analyst, tmp_path, bucket_url, instance, monkeypatch
):
    monkeypatch.setattr(refreshing, "all_days", lambda _: OCTOBER)
    (folder := tmp_path / "lake").mkdir()
    analyst()
    assert tick(bi.refresh_bi, instance) == tick(bi.hourly_parquet, instance) == []
    network = analyst(first_day=date(2026, 10, 1), bi_parquet_url=str(folder))
    storage = parquet.destination(network.home.settings)
    network.catalog(
        screens="screen_id,active_until\nLIFT-1,2026-10-07\n",
        orders=f"{ORDERS}SODA,Aurora,2026-10-01,2026-10-31,per_play,1.00,10,10\n",
    )
    network.air(plays(4) + plays(2, "2026-10-06 09:00", 5, boot=2) + plays(3, "2026-10-07 09:00", 7))

    (request,) = tick(bi.refresh_bi, instance)
    assert defs.resolve_job_def(bi.views_job.name).execute_in_process(tags=request.tags).success

    def export(storage):
        """Returns how many files each day had written and deleted."""
        done = parquet.export(network.warehouse, storage, OCTOBER)
        return {day.day: (each.files, each.files_deleted) for day, each in done}

    assert set(OCTOBER) <= set(parquet.due(network.warehouse, storage))
    export(storage)
    assert counted(storage) == (9, {5: 4, 6: 2, 7: 3})

    # A late upload rewrites its hour and its day's money, and the day on which the cap is now reached.
    network.air(plays(3, "2026-10-05 15:00", 20))
    refreshing.refresh_all(network.warehouse)
    assert set(OCTOBER) & set(parquet.due(network.warehouse, storage)) == {OCTOBER[0], OCTOBER[2]}
    assert export(storage) == {5: (2, 0), 6: (0, 0), 7: (1, 0)}
    assert counted(storage) == (12, {5: 7, 6: 2, 7: 1})

    network.void(VoidLines("LIFT-1", boot=2))
    invoice = network.close("2026-10")["SODA"]
    refreshing.refresh_all(network.warehouse)
    (request,) = (each for each in tick(bi.hourly_parquet, instance) if "2026-10-07" in each.tags.values())
    job = defs.resolve_job_def(bi.parquet_job.name)
    assert job.execute_in_process(request.run_config, instance=instance, tags=request.tags).success
    assert instance.get_materialized_partitions(bi.bi_parquet.key) >= {"2026-10-06", "2026-10-07"}
    assert counted(storage) == (10, {5: 7, 7: 3})
    assert pq.read_table(folder / "invoices")["total"].to_pylist() == [invoice.total] == [Decimal(10)]

    bucket = open_storage(bucket_url, "SETTING")
    export(bucket)
    assert counted(bucket) == counted(storage)
    assert pq.read_table("screens", filesystem=bucket.files)["screen_id"].to_pylist() == ["LIFT-1"]
    assert set(export(bucket).values()) == {(0, 0)}
