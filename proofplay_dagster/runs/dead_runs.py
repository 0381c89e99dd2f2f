"""Noticing runs whose process is gone or has hung, so that they do not hold their pool."""

import time
from contextlib import suppress

import dagster as dg
import psutil
from dagster._core.launcher import CheckRunHealthResult, WorkerStatus

from proofplay_dagster.local import hangs

GRACE_SECONDS = 10  # For a run to end when it is told to.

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
        try:
            worker = self._worker(run.run_id)
        except psutil.NoSuchProcess as gone:
            return CheckRunHealthResult(WorkerStatus.NOT_FOUND, f"Process {gone.pid} has ended")
        if worker and hangs.end_suspended([worker]):
            return CheckRunHealthResult(WorkerStatus.FAILED, f"Process {worker.pid} was suspended")
        return CheckRunHealthResult(WorkerStatus.RUNNING)

    def terminate(self, run_id: str) -> bool:
        """Dagster only asks, and then calls the run failed. One that does not listen would keep its locks."""
        try:
            return bool(super().terminate(run_id))  # type: ignore[no-untyped-call]
        finally:
            self._kill_unless_ended(run_id)

    def _kill_unless_ended(self, run_id: str) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        with suppress(psutil.NoSuchProcess):
            while (run := self._instance.get_run_by_id(run_id)) and not run.is_finished:
                if not (worker := self._worker(run_id)):
                    return
                if time.monotonic() > deadline:
                    worker.kill()
                    return
                time.sleep(0.2)

    def _worker(self, run_id: str) -> psutil.Process | None:
        """The run's process, or None if it has not said which that is. Raises if the process has ended."""
        starts = self._instance.all_logs(run_id, of_type=dg.DagsterEventType.RUN_START)
        if not starts or (pid := starts[-1].get_dagster_event().pid) is None:
            return None
        worker = psutil.Process(pid)
        is_same_process = worker.create_time() < starts[-1].timestamp + _CLOCK_SLACK_SECONDS
        if not is_same_process or worker.status() == psutil.STATUS_ZOMBIE:
            raise psutil.NoSuchProcess(pid)
        return worker
