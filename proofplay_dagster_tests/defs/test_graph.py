"""The Dagster graph, its sensor and its schedules, on the real broker and engine."""

import json
import subprocess
import sys
from dataclasses import astuple
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from proofplay_dagster.days import DAY_MS, HOUR_MS, now_ms
from proofplay_dagster.definitions import defs
from proofplay_dagster.defs import housekeeping, lag_sensor, partitions
from proofplay_dagster.defs.importing import import_lines
from proofplay_dagster.defs.resources import Proofplay
from proofplay_dagster.defs.sources import catalog_sensor
from proofplay_dagster.defs.summaries import refresh_summaries
from proofplay_dagster.pipeline.importing import batches, raw
from proofplay_dagster.runs import alerts, runner
from proofplay_dagster_tests.network import EXAMPLE, an_upload, example_uploads, plays

SUMMARIES = {"order_windows", "screen_windows", "daily_delivery"}


@pytest.fixture
def jobs(network):
    with runner.runner(network.warehouse) as jobs:
        yield jobs


def sense(jobs, cursor=None):
    with dg.build_sensor_context(jobs.instance, cursor, resources={"proofplay": Proofplay()}) as context:
        return lag_sensor.lag_sensor(context)


def tick(jobs):
    with dg.build_schedule_context(
        jobs.instance, resources={"proofplay": Proofplay()}, repository_def=defs.get_repository_def()
    ) as context:
        return refresh_summaries.evaluate_tick(context).run_requests


def run_requested(jobs, request):
    return defs.resolve_job_def(refresh_summaries.job_name).execute_in_process(
        request.run_config, instance=jobs.instance, tags=request.tags
    )


def figures_of(*results):
    return {
        event.asset_key.to_user_string(): {
            name: value.value for name, value in event.materialization.metadata.items()
        }
        for result in results
        for event in result.get_asset_materialization_events()
    }


def test_the_graph_has_the_shape_of_the_path():
    graph = defs.resolve_asset_graph()
    parents = {
        node.key.to_user_string(): {key.to_user_string() for key in node.parent_keys}
        for node in graph.asset_nodes
    }
    assert (
        parents.items()
        >= {
            "raw_uploads": {"upload_topic"},
            "staged_lines": {"raw_uploads"},
            "set_aside_lines": {"raw_uploads"},
            "plays": {"staged_lines"},
            "screen_events": {"staged_lines"},
            **{name: {"plays", "catalog"} for name in SUMMARIES},
            "rollups": {"daily_delivery", "screen_windows"},
        }.items()
    )
    assert all(node.description for node in graph.asset_nodes)
    assert all(each.description for each in (*defs.jobs, *defs.sensors, *defs.schedules))
    unwatched = {
        spec.key.to_user_string() for spec in defs.resolve_all_asset_specs() if not spec.freshness_policy
    }
    # Nothing is due to write them.
    assert unwatched == {"upload_topic", "catalog", "replayed_uploads", "bi_views", "bi_parquet"}


def test_another_deployment_merges_the_definitions_and_its_process_is_left_alone():
    merging = """
import gc, warnings, dagster as dg, pyarrow as pa
before = gc.get_threshold(), gc.get_freeze_count(), pa.default_memory_pool().backend_name
from proofplay_dagster.definitions import build_defs
assert before == (gc.get_threshold(), gc.get_freeze_count(), pa.default_memory_pool().backend_name)

@dg.asset(deps=["daily_delivery"])
def forecast(clickhouse: dg.ResourceParam[str]): ...

theirs = dg.Definitions([forecast], resources={"clickhouse": "theirs"}, executor=dg.multiprocess_executor)
dg.Definitions.validate_loadable(dg.Definitions.merge(theirs, build_defs()))
"""
    subprocess.run([sys.executable, "-c", merging], check=True)


def test_the_worked_example_comes_out_exactly_with_no_catalogue(network):
    for month, expected in json.loads((EXAMPLE / "expected.json").read_text()).items():
        network.publish(*example_uploads(month))
        network.run("sync")
        assert network.json("reconcile").items() >= expected["reconcile"].items()
        for order, days in expected["proof"].items():
            proof = network.json(
                "report", "proof", order, "--from", "2026-10-01", "--to", "2026-11-30", "--by", "day"
            )
            assert [(row["day"], row["plays"]) for row in proof] == [
                (row["day"], row["plays"]) for row in days
            ]


def test_each_asset_reports_its_own_figures(network, jobs):
    network.run("catalog", "load", EXAMPLE / "catalog")
    network.publish(*example_uploads("october"))
    results = [jobs.run("import_uploads"), jobs.run("summarize", "2026-10-05", runner.REFRESH)]
    reported = figures_of(*results)
    counts = ("lines_in", "lines_accepted", "lines_duplicate", "lines_set_aside")
    assert [reported["staged_lines"][name] for name in counts] == [40, 26, 11, 3]
    assert reported.pop("upload_topic")["uploads"] == 6 and len(reported) == 8
    for table in ("raw_uploads", "set_aside_lines", "plays", "screen_events"):
        rows = network.warehouse.value("SELECT count() FROM {table:Identifier}", table=table)
        assert reported[table]["rows"] == reported[table]["dagster/row_count"] == rows > 0
    day = reported["daily_delivery"]
    assert day["airings"] == network.plays_by_day()["2026-10-05"] > day["billable_plays"] > 0
    for asset, metadata in reported.items():
        assert all(column.description for column in metadata["dagster/column_schema"].columns), asset
    assert [check.passed for result in results for check in result.get_asset_check_evaluations()] == [
        True
    ] * 5

    def versions(cursor):
        with dg.build_sensor_context(cursor=cursor, resources={"proofplay": Proofplay()}) as context:
            return [event.metadata["version"].value for event in catalog_sensor(context).asset_events]

    assert (versions(None), versions("1")) == ([1], [])


def test_each_step_of_the_import_runs_alone(network, jobs):
    network.publish(an_upload(plays(4)))
    for selected, written, progress in (
        ("raw_uploads", {"upload_topic", "raw_uploads"}, (1, 0, 0)),
        ("set_aside_lines", {"staged_lines", "set_aside_lines"}, (1, 1, 0)),
        ("plays", {"plays", "screen_events"}, (1, 1, 1)),
    ):
        result = dg.materialize([import_lines], selection=selected, resources={"proofplay": Proofplay()})
        assert figures_of(result).keys() == written
        assert astuple(batches.progress(network.warehouse)) == progress
    assert network.books()["accepted"] == 4

    runner.record_import(network.warehouse, [1], "proofplay import")
    recorded = jobs.instance.get_latest_materialization_event(dg.AssetKey("plays")).asset_materialization
    assert (recorded.description, recorded.metadata["rows"].value) == ("proofplay import", 4)


def test_the_sensor_waits_until_enough_has_come(network, jobs, monkeypatch):
    monkeypatch.setattr(lag_sensor, "ENOUGH_UPLOADS", 3)
    monkeypatch.setattr(lag_sensor, "LONG_ENOUGH_SECONDS", 3600)
    assert isinstance(sense(jobs), dg.SkipReason)
    network.publish(*(an_upload(plays(2, screen=screen), received=now_ms() - 1000) for screen in "AB"))
    assert sense(jobs).skip_message.startswith("2 uploads wait")
    network.publish(an_upload(plays(2)))
    assert isinstance(sense(jobs), dg.RunRequest)
    jobs.run("import_uploads")
    assert sense(jobs).skip_message.startswith("0 uploads wait")


def test_a_stream_of_uploads_gathers_until_it_pauses_or_the_reports_are_due(network, jobs, monkeypatch):
    monkeypatch.setattr(lag_sensor, "STREAMING_UPLOADS", 1)
    ten_past_ms = now_ms() // HOUR_MS * HOUR_MS + 600_000
    network.publish(an_upload(plays(2), received=now_ms() - 31_000))

    def starts(waited_before, seconds_to_refresh):
        monkeypatch.setattr(lag_sensor, "now_ms", lambda: ten_past_ms - 1000 * seconds_to_refresh)
        return isinstance(sense(jobs, cursor=str(waited_before)), dg.RunRequest)

    assert [starts(0, 300), starts(1, 300), starts(0, 25)] == [False, True, True]
    resting = f"1 {ten_past_ms - 290_000}"
    assert [starts(resting, 300), starts(resting, 289), starts(resting, 400)] == [False, True, True]
    monkeypatch.setattr(lag_sensor, "LONG_ENOUGH_WHILE_STREAMING_SECONDS", 30)
    assert starts(0, 300)


def test_the_sensor_starts_for_one_upload_that_has_waited_but_not_beside_another_run(network, jobs):
    network.publish(an_upload(plays(2), received=now_ms() - 31_000))
    assert isinstance(sense(jobs), dg.RunRequest)
    jobs.instance.create_run_for_job(
        defs.resolve_job_def("import_uploads"), status=dg.DagsterRunStatus.STARTED
    )
    assert sense(jobs).skip_message == "A run of import_uploads is under way."


def test_a_run_that_failed_after_emptying_the_broker_is_tried_again(network, jobs, monkeypatch):
    network.publish(an_upload(plays(7)))
    network.warehouse.execute("RENAME TABLE screen_events TO misplaced")
    with pytest.raises(Exception, match="screen_events"):
        jobs.run("import_uploads")
    network.warehouse.execute("RENAME TABLE misplaced TO screen_events")
    assert "just failed" in sense(jobs).skip_message

    monkeypatch.setattr(lag_sensor, "PAUSE_AFTER_FAILURE_SECONDS", 0)
    assert isinstance(sense(jobs), dg.RunRequest)
    jobs.run("import_uploads")
    assert network.books()["accepted"] == 7


def test_the_schedule_asks_for_just_the_days_that_late_lines_touched(network, jobs):
    network.receive(
        an_upload([*plays(3), *plays(3, "2026-10-06 09:00", 10), *plays(3, "2026-10-07 09:00", 20)])
    )
    assert tick(jobs) == []
    network.publish(an_upload([*plays(2, "2026-10-05 12:00", 4), *plays(1, "2026-10-07 12:00", 23)]))
    network.import_waiting()

    requests = tick(jobs)
    assert [partitions.of_run(request.tags) for request in requests] == [["2026-10-07"], ["2026-10-05"]]
    for request, late_lines in zip(requests, [1, 2], strict=True):
        run = run_requested(jobs, request)
        assert (
            run.asset_materializations_for_node("summarize_day")[0].metadata["lines_in"].value == late_lines
        )
        assert run.asset_materializations_for_node("rollups")[0].metadata["whole_days"].value == 1
    assert network.plays_by_day() == {"2026-10-05": 5, "2026-10-06": 3, "2026-10-07": 4}


def test_a_screen_back_after_weeks_takes_few_runs_and_each_day_has_its_own_figures(
    network, jobs, monkeypatch
):
    monkeypatch.setattr(partitions, "MAX_DAYS_A_RUN", 3)
    due = {f"2026-10-0{day}": day for day in (1, 2, 3, 4, 6)}
    network.publish(an_upload([line for day, n in due.items() for line in plays(n, f"{day} 09:00", 10 * n)]))
    network.import_waiting()

    requests = tick(jobs)
    assert [len(partitions.of_run(request.tags)) for request in requests] == [1, 3, 1]
    done = [run_requested(jobs, request) for request in requests]
    events = [event for run in done for event in run.asset_materializations_for_node("summarize_day")]
    assert {event.partition: event.metadata["lines_in"].value for event in events} == due
    assert network.plays_by_day() == due
    assert (
        sum(run.asset_materializations_for_node("rollups")[0].metadata["whole_days"].value for run in done)
        == 5
    )

    assert housekeeping.delete_runs(jobs.instance, datetime.now(UTC) + timedelta(days=8)) == 0
    assert jobs.instance.get_materialized_partitions(dg.AssetKey("order_windows")) == due.keys()


def test_a_day_that_cannot_be_summarized_does_not_hold_back_its_neighbours(network):
    network.publish(an_upload([*plays(3), *plays(2, "2026-10-06 09:00", 10)]))
    network.import_waiting()
    network.warehouse.execute("ALTER TABLE summaries ADD CONSTRAINT broken CHECK day != '2026-10-06'")
    with pytest.raises(Exception, match="broken"):
        runner.summarize(network.warehouse)
    assert network.plays_by_day() == {"2026-10-05": 3}


def test_a_check_stays_red_with_its_alert_until_its_own_day_is_mended(network, jobs):
    def is_green(day, config):
        evaluations = jobs.run("summarize", day, config).get_asset_check_evaluations()
        return all(evaluation.passed for evaluation in evaluations)

    network.receive(an_upload([*plays(3), *plays(4, "2026-10-07 09:00", 10)]))
    network.warehouse.execute(
        "INSERT INTO summaries SELECT * FROM summaries WHERE grain = 'order_windows' AND day = '2026-10-05'"
    )
    with pytest.raises(Exception, match=r"order_windows has 6 airings .* but plays has 3"):
        jobs.run("summarize", "2026-10-05", runner.REFRESH)
    assert not is_green("2026-10-07", None)
    (alert,) = alerts.failed_checks(network.home)
    assert alert.subject == "order_windows:equals_recount"
    assert "proofplay recalculate --from 2026-10-05 --to 2026-10-05" in alert.text

    assert is_green("2026-10-05", None)
    assert not list(alerts.failed_checks(network.home))


def test_a_line_that_vanishes_fails_the_check_and_the_command(network, jobs):
    network.publish(an_upload(plays(5)))
    network.warehouse.execute("RENAME TABLE plays TO kept")
    network.warehouse.execute("CREATE TABLE plays AS kept ENGINE = Null")
    with pytest.raises(Exception, match="5 lines were received, but 0 are accounted for"):
        jobs.run("import_uploads")
    network.warehouse.execute("DROP TABLE plays")
    network.warehouse.execute("RENAME TABLE kept TO plays")
    assert network.json("reconcile", exit_code=1)["accepted"] == 0


def test_sync_drains_a_backlog_that_takes_several_runs(network, monkeypatch):
    monkeypatch.setattr(raw, "MAX_BATCH_LINES", 10)
    monkeypatch.setattr(raw, "MAX_BATCHES_A_RUN", 2)
    lines = plays(50)
    network.publish(*(an_upload(lines[first : first + 10]) for first in range(0, 50, 10)))
    status = network.json("status")
    assert (status["lag_uploads"], status["summarized_through"]) == (5, None)

    assert network.run("sync").stderr.count("Imported") == 3
    assert network.plays_by_day() == {"2026-10-05": 50}
    assert network.run("sync").stderr == "The reports are up to date.\n"  # No job had to run.
    status = network.json("status")
    assert (status["lag_uploads"], status["days_to_refresh"]) == (0, 0)
    assert status["summarized_through"] == status["imported_through"] is not None


def test_recalculate_refuses_a_day_that_has_no_partition(network):
    refusal = network.run("recalculate", "--from", "2025-12-31", "--to", "2026-01-02", exit_code=1)
    assert "2025-12-31 is outside the days from PROOFPLAY_FIRST_DAY (2026-01-01)" in refusal.stderr


def test_housekeeping_drops_the_old_stage_and_keeps_the_plays(network, jobs):
    network.receive(an_upload(plays(3), received=now_ms() - 5 * DAY_MS))
    jobs.run("housekeeping")
    assert network.warehouse.value("SELECT count() FROM staged_lines") == 0
    assert network.books()["accepted"] == 3


def test_old_runs_are_deleted_with_their_files_and_each_day_stays_materialized(network, jobs):
    runs_of_days = [
        jobs.run("summarize", day, runner.REFRESH).run_id
        for day in ("2026-10-05", "2026-10-05", "2026-10-06")
    ]
    assert housekeeping.delete_runs(jobs.instance, datetime.now(UTC)) == 0
    assert housekeeping.delete_runs(jobs.instance, datetime.now(UTC) + timedelta(days=8)) == 1
    assert list(network.home.path.rglob(f"{runs_of_days[0]}*")) == []
    assert jobs.instance.get_materialized_partitions(dg.AssetKey("order_windows")) == {
        "2026-10-05",
        "2026-10-06",
    }
