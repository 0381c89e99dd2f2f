"""A network on several machines under faults: Dagster on one, and two Celery workers that share no home.

Each machine is a `proofplay up --only` with a home of its own. A worker is struck while it holds the
importer's lock, or runs a backfill's days. Nothing is repaired until the other has done its work.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import combinations

import dagster as dg
import httpx
import psutil

from proofplay_dagster import days
from proofplay_dagster.billing import amendments
from proofplay_dagster.days import DAY_MS
from proofplay_dagster.home import Home, LockHeld
from proofplay_dagster.local import dagster_home, ports
from proofplay_dagster.pipeline.checks import freshness
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.simulator.bulk import BulkFleet
from proofplay_dagster.state import moving
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.broker import rabbitmq_server
from proofplay_dagster_tests.faults.audit import Audit, audit_generated
from proofplay_dagster_tests.faults.players import Generated
from proofplay_dagster_tests.faults.relay import Cable
from proofplay_dagster_tests.faults.system import RECOVERY_SECONDS
from proofplay_dagster_tests.local.waiting import eventually, processes_of
from proofplay_dagster_tests.network import Network
from proofplay_dagster_tests.production import postgres

KILLED, SUSPENDED, CUT_OFF = "worker killed", "worker suspended", "worker cut off"
RESTARTED = "PostgreSQL restarted"

_DAYS = 8  # Two runs of a backfill.
_BACKFILL = """mutation($days: [String!]) { launchPartitionBackfill(backfillParams: {partitionNames: $days,
    assetSelection: [{path: ["order_windows"]}, {path: ["screen_windows"]}, {path: ["daily_delivery"]}]}) {
    ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message } } }"""


class Machine:
    def __init__(self, settings, role, cables=()):
        self.home, self._role, self.cables, self._up = Home.open(settings), role, cables, None

    def boot(self):
        command = [sys.executable, "-m", "proofplay_dagster", "up", "--only", self._role]
        with (self.home.path / "up.log").open("w") as log:
            self._up = subprocess.Popen(command, env=os.environ | self.home.settings.variables(), stderr=log)

    def wait_until_ready(self):
        said = (self.home.path / "up.log").read_text
        eventually(lambda: "is ready" in said() or self._up.poll() is not None, RECOVERY_SECONDS)
        assert self._up.poll() is None, said()

    def signal(self, number):
        """To every process at once, as near as can be. A worker's own have changed their environment."""
        found = {each for process in processes_of(self.home) for each in _with_children(process)}
        for process in found:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return found

    def has(self, pid):
        return any(each.pid == pid for process in processes_of(self.home) for each in _with_children(process))

    def power_off(self):
        eventually(lambda: not self.signal(signal.SIGKILL))
        if self._up:
            self._up.wait()


def _with_children(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


@dataclass
class Outcome:
    recovery_seconds: list = field(default_factory=list)  # Each fault, and how long until all was done.
    backfill_overlapped: bool = False
    books: dict = field(default_factory=dict)
    audit: Audit | None = None


def ordeal(home, folder, faults, backfill_fault, screens, tell=lambda _: None):
    """`home` names a broker and a warehouse. Raises if the network did not recover by itself."""
    with ExitStack() as stack:
        database = stack.enter_context(postgres.running())
        rabbitmq = Home.open(replace(home.settings, home=folder / "rabbitmq"))
        celery_url = rabbitmq_server.url(rabbitmq)
        stack.enter_context(rabbitmq_server.running(rabbitmq))
        settings = replace(
            home.settings,
            postgres_url=database.url,
            keys_folder=folder / "keys",
            celery_url=celery_url,
            first_day=days.today(home.settings.timezone) - timedelta(days=_DAYS + 2),
        )
        moving.move(home := Home(settings))
        machines = [Machine(replace(settings, home=folder / "dagster"), "dagster")]
        for name in ("worker-1", "worker-2"):
            # It still reaches the warehouse and the uploads when it is cut off, which is the worse case.
            cables = [stack.enter_context(closing(Cable(url))) for url in (database.url, celery_url)]
            own = replace(settings, home=folder / name, postgres_url=cables[0].url, celery_url=cables[1].url)
            machines.append(Machine(own, "worker", cables))
        instance = stack.enter_context(dg.DagsterInstance.from_config(str(dagster_home.prepare(home))))
        network = Network(stack.enter_context(open_warehouse(home)))
        for machine in machines:
            stack.callback(machine.power_off)
            machine.boot()
        story = _Story(
            network, instance, database, machines[1:], screens, _DAYS if backfill_fault else 1, tell
        )
        story.load_catalog(folder)
        for machine in machines:
            machine.wait_until_ready()
        for fault in faults:
            story.import_under(fault)
        if backfill_fault:
            story.backfill_under(backfill_fault)
        return story.take_stock()


class _Story:
    def __init__(self, network, instance, database, workers, screens, day_count, tell):
        self._network, self._instance, self._database = network, instance, database
        self._workers, self._tell, self._outcome = workers, tell, Outcome()
        starts = [days.now_ms() - (ago + 1) * DAY_MS for ago in range(day_count)]
        self._generated = [
            Generated(BulkFleet(screens, 20, start_ms=start, resent=0, seed=0, prefix=f"DAY{ago}-"), 0)
            for ago, start in enumerate(starts)
        ]
        self._days = [str(days.instant(start, network.warehouse.zone).date()) for start in starts]
        self._last_wave = []

    def load_catalog(self, folder):
        spots = {order: s for each in self._generated for order, s in each.fleet.spot_seconds.items()}
        terms = f"Advertiser,per_play,0.01,1000000000,{self._network.home.settings.first_day},2099-12-31"
        orders, screens = folder / "orders.csv", folder / "screens.csv"
        orders.write_text(
            "order_id,spot_seconds,advertiser,pricing,price,contracted,starts_on,ends_on\n"
            + "".join(f"{order},{seconds},{terms}\n" for order, seconds in spots.items())
        )
        screens.write_text("\n".join(["screen_id", *(s for g in self._generated for s in g.fleet.screens)]))
        amendments.load(self._network.warehouse, [orders, screens], author="faults")

    def _send(self):
        """Each screen's next upload, and its last once more."""
        wave = [upload for each in self._generated for upload in each.fleet.cycle(each.cycles)]
        for each in self._generated:
            each.cycles += 1
        self._network.publish(*wave, *self._last_wave)
        self._last_wave = wave

    def _is_importing(self):
        lock = f"{self._network.warehouse.database}.{batches.WRITER}"
        with suppress(LockHeld), open_state(self._network.home).lock(lock, timeout=0):
            return False
        return True

    def _has_caught_up(self):
        with self._network.reader() as reader:
            waiting = freshness.waiting(self._network.warehouse, reader)
        return not waiting.uploads and not waiting.batches

    def _started(self, **wanted):
        """The worker of a run that is under way, if there is one."""
        for run in self._instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED], **wanted)):
            for event in self._instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_START):
                return next((each for each in self._workers if each.has(event.dagster_event.pid)), None)
        return None

    def import_under(self, fault):
        def importing_worker():
            if self._has_caught_up():  # The import was too quick to be caught.
                self._send()
            for _ in range(20):
                if (worker := self._started(job_name="import_uploads")) and self._is_importing():
                    return worker
                time.sleep(0.1)
            return None

        with self._struck(eventually(importing_worker, RECOVERY_SECONDS), fault, "an import"):
            self._send()
            eventually(lambda: self._has_caught_up() or time.sleep(1), RECOVERY_SECONDS)

    def backfill_under(self, fault):
        url = ports.http_url(ports.LOOPBACK, self._network.home.settings.dagster_port)
        request = {"query": _BACKFILL, "variables": {"days": self._days}}
        answer = httpx.post(f"{url}/graphql", json=request, timeout=120, trust_env=False)
        assert "backfillId" in answer.text, answer.text
        tags = {"dagster/backfill": answer.json()["data"]["launchPartitionBackfill"]["backfillId"]}

        def status():
            time.sleep(1)
            return self._instance.get_backfill(tags["dagster/backfill"]).status.value

        def both_started():
            started = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED], tags=tags)
            time.sleep(0.3)
            return len(self._instance.get_runs(started)) == 2 and self._started(tags=tags)

        with ExitStack() as struck:
            with ExitStack() as held:  # So that neither run can end before the other has begun.
                for day in self._days:
                    lock = f"{self._network.warehouse.database}.replay-{day}"
                    held.enter_context(open_state(self._network.home).lock(lock))
                worker = eventually(both_started, RECOVERY_SECONDS)
                struck.enter_context(self._struck(worker, fault, "a backfill"))
            eventually(lambda: status() != "REQUESTED", RECOVERY_SECONDS)
        assert status() == "COMPLETED_SUCCESS"
        runs = self._instance.get_run_records(dg.RunsFilter(tags=tags))
        self._outcome.backfill_overlapped = any(
            one.start_time < other.end_time and other.start_time < one.end_time
            for one, other in combinations([run for run in runs if run.start_time], 2)
        )

    @contextmanager
    def _struck(self, worker, fault, work):
        """The worker stays struck throughout the block, and then goes on from wherever it was."""
        began = time.monotonic()
        if fault == KILLED:
            worker.power_off()
        elif fault == SUSPENDED:
            worker.signal(signal.SIGSTOP)
        elif fault == CUT_OFF:
            for cable in worker.cables:
                cable.is_whole.clear()
        else:
            with self._database.stopped():
                time.sleep(5)
        yield
        seconds = round(time.monotonic() - began)
        self._outcome.recovery_seconds.append((f"{fault} during {work}", seconds))
        self._tell(f"{fault} during {work}: all was done after {seconds} s.")
        for cable in worker.cables:
            cable.is_whole.set()
        worker.signal(signal.SIGCONT)
        if fault == KILLED:
            worker.boot()
            worker.wait_until_ready()

    def take_stock(self):
        self._network.carry_on()  # Rather than wait up to ten minutes for the summaries' schedule.
        self._outcome.books = self._network.books()
        self._outcome.audit = audit_generated(self._network.warehouse, self._generated)
        return self._outcome
