"""Noticing runs whose process is gone, so that they do not hold their pool."""

from contextlib import suppress

import dagster as dg
import psutil
from dagster._core.launcher import CheckRunHealthResult, WorkerStatus

# A process's start time is worked out from the clock, which may have been stepped since.
_CLOCK_SLACK_SECONDS = 30


class LocalRunLauncher(dg.DefaultRunLauncher):
    """The default launcher, plus the health check that run monitoring asks of a launcher.

    By default only the code server notices a dead run, and only among its own children. This also covers
    a reboot, a killed code server and a killed command. Every run must be on this machine.
    """

    @property
    def supports_check_run_worker_health(self) -> bool:
        return True

    def check_run_worker_health(self, run: dg.DagsterRun) -> CheckRunHealthResult:
        starts = self._instance.all_logs(run.run_id, of_type=dg.DagsterEventType.RUN_START)
        if not starts or (pid := starts[-1].get_dagster_event().pid) is None:
            return CheckRunHealthResult(WorkerStatus.RUNNING)  # Left to the maximum run time.
        with suppress(psutil.NoSuchProcess):
            worker = psutil.Process(pid)
            is_same_process = worker.create_time() < starts[-1].timestamp + _CLOCK_SLACK_SECONDS
            if is_same_process and worker.status() != psutil.STATUS_ZOMBIE:
                return CheckRunHealthResult(WorkerStatus.RUNNING)
        return CheckRunHealthResult(WorkerStatus.NOT_FOUND, f"Process {pid} has ended")
