"""The `worker` service, `python -m proofplay_dagster.runs.worker`: a Celery worker for Dagster's runs."""

import secrets
import socket

import dagster as dg
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tasks import create_execute_job_task

import proofplay_dagster.definitions  # noqa: F401  Loaded once, and not by each run's process.

RUNS_AT_ONCE = 4


def main() -> None:
    with dg.DagsterInstance.get() as instance:
        launcher = instance.run_launcher
        assert isinstance(launcher, CeleryRunLauncher)
    create_execute_job_task(launcher.celery)
    launcher.celery.conf.update(
        broker_heartbeat=15,  # The broker hands a silent worker's waiting runs to another.
        broker_connection_max_retries=None,
        worker_prefetch_multiplier=1,
        worker_max_tasks_per_child=1,  # A run's memory goes back to the system.
    )
    name = f"{secrets.token_hex(4)}@{socket.gethostname()}"
    options = ["--without-gossip", "--without-mingle", "--loglevel=INFO"]
    launcher.celery.worker_main(["worker", f"--hostname={name}", f"--concurrency={RUNS_AT_ONCE}", *options])


if __name__ == "__main__":
    main()
