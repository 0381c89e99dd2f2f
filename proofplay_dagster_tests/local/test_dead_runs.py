import logging
import subprocess
import sys
from unittest.mock import Mock

import dagster as dg
import pytest
from dagster._daemon.monitoring.run_monitoring import execute_run_monitoring_iteration

from proofplay_dagster.home import Home
from proofplay_dagster.local import dagster_home
from proofplay_dagster.settings import Settings

HANGING_RUN = """
import dagster as dg
import pytest

@dg.op
def hang():
    input("started\\n")

@dg.job
def hanging():
    hang()

hanging.execute_in_process(instance=dg.DagsterInstance.get())
"""


@pytest.mark.service
def test_run_is_failed_once_its_process_is_gone_and_not_before(tmp_path):
    folder = str(dagster_home.prepare(Home.open(Settings(home=tmp_path / "home"))))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with dg.DagsterInstance.from_config(folder) as instance:

        def monitored_status():
            errors = execute_run_monitoring_iteration(Mock(instance=instance), logging.getLogger(__name__))
            assert not any(errors)
            [run] = instance.get_runs()
            return run.status

        assert not instance.telemetry_enabled
        with subprocess.Popen(
            [sys.executable, "-c", HANGING_RUN], env={"DAGSTER_HOME": folder}, **pipes
        ) as run:
            assert run.stdout.readline() == b"started\n"
            assert monitored_status() == dg.DagsterRunStatus.STARTED
            run.kill()
        assert monitored_status() == dg.DagsterRunStatus.FAILURE
