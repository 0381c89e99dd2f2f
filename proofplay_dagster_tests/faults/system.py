"""A whole `proofplay up` in a home of its own, and what can befall it."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cached_property, partial

import dagster as dg
import psutil

from player_agent.protocol import HEALTH_PATH
from proofplay_dagster.local import dagster_home, ports, probe, services
from proofplay_dagster_tests.local.waiting import eventually, part, processes_of

# The part behind each name, unless the system is given another broker.
PARTS = {
    "broker": services.KAFKA.name,
    "warehouse": services.WAREHOUSE.name,
    "endpoint": "ingest",
    "Dagster daemon": dagster_home.DAEMON.name,
    "Dagster code server": dagster_home.CODE_SERVER.name,
}
RECOVERY_SECONDS = 400
_FULL_SECONDS = 6
_NO_MERGES_SECONDS = 10
_RUN_WAIT_SECONDS = 150


class System:
    """Each fault returns whether it struck. Nothing here repairs anything, but for `start`."""

    def __init__(self, home, disk, warehouse, broker=None):
        """`broker` is the lease of one that `up` does not run."""
        self._broker = broker
        self._parts = PARTS | ({"broker": broker.files.name} if broker else {})
        self.home, self.disk, self._warehouse = home, disk, warehouse
        self.url = ports.http_url(ports.LOOPBACK, home.settings.ingest_port)
        self._up = None
        self.faults = {
            **{f"{name} killed": partial(self._signal, name, signal.SIGKILL) for name in PARTS},
            **{f"{name} hung": partial(self._signal, name, signal.SIGSTOP) for name in PARTS},
            "Dagster run killed": partial(self._signal_run, "STARTED", signal.SIGKILL),
            "Dagster run killed while starting": partial(self._signal_run, "STARTING", signal.SIGKILL),
            "Dagster run hung": partial(self._signal_run, "STARTED", signal.SIGSTOP),
            "everything killed at once": self._kill_everything,
            "merges stopped": self._stop_merges,
            "disk full": self._fill_disk,
        }

    def command(self, *arguments):
        environment = {**os.environ, **self.home.settings.variables()}
        return {"args": [sys.executable, "-m", "proofplay_dagster", *arguments], "env": environment}

    def start(self, *options):
        """As the machine does when it boots."""
        if self._broker:
            self._broker.revive()
        self._up = subprocess.Popen(**self.command("up", *options), stderr=subprocess.PIPE, text=True)
        said = ""
        while "is ready" not in said:
            line = self._up.stderr.readline()
            assert line, f"`up` did not start: {said}"
            said += line

    def stop(self):
        if self._up:
            self._up.terminate()
            self._up.communicate()
            self._up = None

    def wait_until_well(self):
        def is_well():
            assert self._up.poll() is None, f"`up` has ended: {self._up.stderr.read()}"
            parts = services.health(self.home)
            return all(each.state == "running" and _is_awake(each.pid) for each in parts) and (
                probe.answers_ok(self.url + HEALTH_PATH, 5)
            )

        eventually(lambda: is_well() or time.sleep(0.3), RECOVERY_SECONDS)

    def has_run(self, status):
        return bool(self._dagster.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus(status)]), limit=1))

    @cached_property
    def _dagster(self):
        return dg.DagsterInstance.from_config(str(self.home.path / "dagster"))

    def _process(self, name):
        return psutil.Process(part(self.home, self._parts[name]).pid)

    def _signal(self, name, number):
        process = self._process(name)
        for each in [process, *(process.children() if name == "endpoint" else [])]:
            each.send_signal(number)
        eventually(lambda: not process.is_running(), RECOVERY_SECONDS)
        return True

    def _signal_run(self, status, number):
        deadline = time.monotonic() + _RUN_WAIT_SECONDS
        while time.monotonic() < deadline:
            with suppress(psutil.NoSuchProcess):
                children = self._process("Dagster code server").children()
                workers = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
                if len(workers) == 1 and self.has_run(status):
                    workers[0].send_signal(number)
                    eventually(lambda: not _is_alive(workers[0]), RECOVERY_SECONDS)  # noqa: B023
                    return True
            time.sleep(0.2)
        return False

    def _kill_everything(self):
        while processes := processes_of(self.home):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self._up.communicate()
        self.start()
        return True

    def _stop_merges(self):
        self._warehouse.execute("SYSTEM STOP MERGES")
        time.sleep(_NO_MERGES_SECONDS)
        self._warehouse.execute("SYSTEM START MERGES")
        return True

    def _fill_disk(self):
        processes, deadline = partial(processes_of, self.home), time.monotonic() + _FULL_SECONDS
        try:
            while time.monotonic() < deadline:
                self.disk.fill(processes)  # Again and again, as files are deleted.
                time.sleep(0.1)
        finally:
            self.disk.empty(processes)
        return True


def _status(process):
    with suppress(psutil.NoSuchProcess):
        return process.status()
    return psutil.STATUS_DEAD


def _is_alive(process):
    return _status(process) not in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE)


def _is_awake(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
    return False
