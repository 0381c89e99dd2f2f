"""The console's long work, as the Dagster daemon sees it."""

from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import pytest

from proofplay_dagster.console import jobs
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.runs import dead_runs, runner
from proofplay_dagster_tests.local.waiting import eventually


def test_a_closes_run_has_no_time_limit_and_cancelling_it_spares_the_console(network, monkeypatch):
    monkeypatch.setattr(dead_runs, "GRACE_SECONDS", 0)
    started = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])
    with (
        runner.runner(network.warehouse) as dagster,
        ThreadPoolExecutor(1) as console,
        network.warehouse.exclusive_writer(batches.WRITER),  # So that the run cannot end by itself.
    ):
        syncing = console.submit(jobs.sync, network.warehouse)
        (run,) = eventually(lambda: dagster.instance.get_runs(started))
        assert run.tags[dg.MAX_RUNTIME_SECONDS_TAG] == "0"
        dagster.instance.run_launcher.terminate(run.run_id)
        with pytest.raises(ProofplayError, match="cancelled"):
            syncing.result(90)
