"""The whole system under faults, in two acts. Screens upload throughout.

In the first, the suite starts importers, which have accidents, while parts are struck. In the second,
Dagster alone imports, and the suite only strikes and watches.

The seed fixes the lines and the order of the faults. Their timing is the machine's.
"""

import json
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from itertools import islice
from random import Random

from proofplay_dagster import days
from proofplay_dagster.home import Home
from proofplay_dagster.local import ports, services
from proofplay_dagster.pipeline.checks import freshness, retention
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.broker import rabbitmq_server
from proofplay_dagster_tests.faults import importers
from proofplay_dagster_tests.faults.audit import Audit, audit
from proofplay_dagster_tests.faults.disk import disk_at
from proofplay_dagster_tests.faults.importers import Importer
from proofplay_dagster_tests.faults.players import Players
from proofplay_dagster_tests.faults.system import RECOVERY_SECONDS, System
from proofplay_dagster_tests.local.waiting import eventually, processes_of
from proofplay_dagster_tests.network import Network

_ACCIDENTS = (importers.KILLED_BEFORE, importers.KILLED_DURING, importers.KILLED_AFTER, importers.ANSWER_LOST)
_ACCIDENTS_A_WAVE = 10
_TRICKLE_UPLOADS = 3  # A second, in the second act. The sensor would leave more to gather, and runs be rare.
_LEFT = """
SELECT (SELECT count() FROM staged_lines) AS staged,
    countIf(notEmpty(uuid) AND received_at < now() - INTERVAL 39 DAY) AS old_uuids FROM plays"""


@dataclass(frozen=True)
class Plan:
    screens: int  # Generated ones, which bring the volume,
    hours: int  # of so many hours.
    agents: int
    few: int  # The screens of the stall, and of each late resend.
    accidents: int  # Of importers.
    hangs: int
    strikes: dict  # How many of each of `System.faults`, in the first act,
    dagster_strikes: dict | None  # and in the second, if there is one.
    disk_megabytes: int
    seed: int = 0
    broker: str = "kafka"  # Or "rabbitmq".


@dataclass
class Outcome:
    server: Counter = field(default_factory=Counter)  # Only faults that really struck.
    steps: Counter = field(default_factory=Counter)  # Where the importers' did.
    screens: Counter = field(default_factory=Counter)
    link: Counter = field(default_factory=Counter)
    recovery_seconds: dict = field(default_factory=dict)  # The slowest, by fault.
    books: dict = field(default_factory=dict)
    audit: Audit | None = None


@contextmanager
def storm(plan, folder, tell=lambda _: None):
    """Yields the storm once it has blown over, while the system still runs. Raises if it never recovered."""
    given = Settings.load()
    with disk_at(folder, plan.disk_megabytes) as disk, ExitStack() as stack:
        home = Home.open(
            Settings(
                home=folder / "home",
                cache=given.cache,
                maven_url=given.maven_url,
                first_day=days.instant(days.now_ms(), Settings.timezone).date() - timedelta(days=60),
                ingest_port=ports.free_port(),
                dagster_port=ports.free_port(),
                console_port=ports.free_port(),
            )
        )
        stack.callback(eventually, lambda: not processes_of(home))
        rabbitmq = None
        if plan.broker == "rabbitmq":
            home = Home(replace(home.settings, broker_url=rabbitmq_server.url(home)))
            rabbitmq = stack.enter_context(rabbitmq_server.running(home))
        with services.broker_url(home) as broker, services.warehouse_url(home) as clickhouse:
            # With addresses and no leases, nothing that the suite does can start a part.
            onlooker = Home(replace(home.settings, broker_url=broker, clickhouse_url=clickhouse))
            warehouse = stack.enter_context(open_warehouse(onlooker))
            system = System(home, disk, warehouse, rabbitmq)
            stack.callback(system.stop)
            blowing = Storm(plan, system, Network(warehouse), tell)
            blowing.players.load_catalog(warehouse, folder)
            blowing.make_history()
            system.start("--only", "ingest")
            blowing.first_act()
            if plan.dagster_strikes is None:
                blowing.stall()
                blowing.send_the_rest()
                blowing.take_stock()
                yield blowing
                return
            system.stop()
            blowing.stall()
            system.start()
        blowing.second_act()
        blowing.take_stock()
        yield blowing


class Storm:
    def __init__(self, plan, system, network, tell):
        self._plan, self._system, self.network, self._tell = plan, system, network, tell
        self._is_over = threading.Event()
        self._is_well = threading.Event()
        self._is_calm = False  # No part is still to be struck.
        self.players = Players(plan, system.home, system.url, self._is_over)
        self._bodies = self.players.busy.hourly_bodies()
        self.outcome = Outcome(steps=Counter(dict.fromkeys((*importers.STEPS, importers.UNDO), 0)))

    def make_history(self):
        """Lines of 40 and 4 days ago that have been through their retention."""
        warehouse = self.network.warehouse
        for old in self.players.resending.values():
            self.network.publish(*old.uploads())
            self.network.import_waiting()
        retention.drop_expired(warehouse, days.now_ms())
        warehouse.execute("OPTIMIZE TABLE plays FINAL")
        assert warehouse.row(_LEFT) == {"staged": 0, "old_uuids": 0}

    def stall(self):
        """Leave in the broker what 39 hours with no importer would, under those times of receipt."""
        self.network.publish(*self.players.stalled.uploads())
        self.outcome.server["importer stopped for 39 hours"] += 1

    def first_act(self):
        self._side_by_side(self.players.run_agents, self._import, partial(self._strike, self._plan.strikes))

    def _side_by_side(self, *actions):
        self._is_well.set()
        self._is_calm = False
        with ThreadPoolExecutor(len(actions)) as threads:
            lanes = [threads.submit(action) for action in actions]
            try:
                for lane in wait(lanes, return_when=FIRST_EXCEPTION).done:
                    lane.result()
            except BaseException:
                self._is_over.set()
                self._is_well.set()
                raise

    def _import(self):
        """Uploads come in waves. A row of importers carries each on, every one a step further."""
        plan, random, outcome = self._plan, Random(self._plan.seed), self.outcome
        size = plan.screens * plan.hours // (plan.accidents // _ACCIDENTS_A_WAVE + 1)
        wave, last_met = [], time.monotonic()
        while not self._is_over.is_set() and not (self._is_calm and outcome.steps.total() >= plan.accidents):
            wave = list(islice(self._bodies, size)) or wave[:5]
            self.players.send(wave)
            accidents = [(random.choice(_ACCIDENTS), step) for step in importers.STEPS]
            rivalled = random.choice(importers.UNDONE)
            is_imported, before = False, outcome.steps.total()
            for accident, step in accidents:
                if is_imported and step in importers.IMPORT_STEPS:
                    continue
                if outcome.server[importers.HANGS] < plan.hangs and step == "plays":
                    accident = importers.HANGS
                is_imported = not self._have_accident(accident, step, 1 + (step == rivalled))
                if not is_imported and step in importers.UNDONE and accident == importers.KILLED_AFTER:
                    self._have_accident(_ACCIDENTS[outcome.steps[importers.UNDO] % 3], importers.UNDO, 1)
            if outcome.steps.total() > before:
                last_met = time.monotonic()
                self._tell(f"{outcome.steps.total()} of {plan.accidents} importers have had an accident.")
            assert time.monotonic() < last_met + RECOVERY_SECONDS, "No importer gets as far as a write."

    def _have_accident(self, accident, step, side_by_side):
        self._is_well.wait()
        settings, outcome = self.network.home.settings, self.outcome
        delay_seconds = Random(outcome.steps.total()).uniform(0.001, 0.03)
        started = [Importer(settings, accident, step, delay_seconds) for _ in range(side_by_side)]
        met = sum(importer.has_met_accident() for importer in started)
        if met and accident == importers.HANGS:
            Importer(settings).end()  # Its replacement.
        for importer in started:
            importer.end()
        outcome.server.update({accident: met, "second importer beside the first": side_by_side - 1})
        outcome.steps[step] += met
        return bool(met)

    def _strike(self, strikes):
        faults = list(Counter(strikes).elements())
        Random(self._plan.seed).shuffle(faults)
        for number, fault in enumerate(faults):
            # Spread over the importers' accidents, so that there is always work under way.
            due = self._plan.accidents * number // len(faults)
            while self.outcome.steps.total() < due and not self._is_over.wait(0.2):
                pass
            if self._is_over.is_set():
                return
            self._strike_with(fault)
        self._is_calm = True

    def _strike_with(self, fault):
        began = time.monotonic()
        if fault.startswith(("warehouse", "broker", "everything")):
            self._is_well.clear()  # An importer that is under way suffers it. New ones would only fail.
        try:
            has_struck = self._system.faults[fault]()
            self._system.wait_until_well()
        finally:
            self._is_well.set()
        if has_struck:
            fault = self._system.disk.fault if fault == "disk full" else fault
            seconds, slowest = round(time.monotonic() - began), self.outcome.recovery_seconds
            self.outcome.server[fault] += 1
            slowest[fault] = max(seconds, slowest.get(fault, 0))
            self._tell(f"{fault}: well again after {seconds} s.")

    def _trickle(self):
        wave = list(self.players.resending[4].hourly_bodies())
        while not self._is_calm and not self._is_over.wait(1):
            self.players.send(wave := list(islice(self._bodies, _TRICKLE_UPLOADS)) or wave[:1])

    def second_act(self):
        """It ends with work in the broker and a batch left halfway, when everything is killed."""
        self._side_by_side(self._trickle, partial(self._strike, self._plan.dagster_strikes))
        self.players.send(self._bodies)
        resends = self.players.resending
        self.players.send(resends[4].hourly_bodies())
        self._have_accident(importers.KILLED_AFTER, "raw_batches", 1)
        self.players.send(resends[40].hourly_bodies())
        self.outcome.screens.update({f"resend on day {day}": self._plan.few for day in resends})
        # A run that is starting would only add its timeout, which is a fault of its own.
        eventually(lambda: not self._system.has_run("STARTING"), RECOVERY_SECONDS)
        began = time.monotonic()
        self._strike_with("everything killed at once")
        eventually(lambda: self._has_caught_up() or time.sleep(1), RECOVERY_SECONDS)
        self.outcome.recovery_seconds["all imported, with no help"] = round(time.monotonic() - began)

    def send_the_rest(self):
        """In place of the second act."""
        self.players.send(self._bodies)
        for resend in self.players.resending.values():
            self.players.send(resend.hourly_bodies())

    def _has_caught_up(self):
        with self.network.reader() as reader:
            waiting = freshness.waiting(self.network.warehouse, reader)
        return not waiting.uploads and not waiting.batches

    def take_stock(self):
        self._tell("Everything is imported. Comparing it with the ledger.")
        self._run("sync")  # Rather than wait up to ten minutes for the summaries' schedule.
        outcome, ledger = self.outcome, self.players.ledger
        outcome.books = json.loads(self._run("reconcile", "--format", "json"))
        outcome.screens.update(injection.fault.replace("_", " ") for injection in ledger.faults)
        outcome.link.update(
            {f"{what} dropped": n for what, n in (self.players.dropped + ledger.dropped).items()}
        )
        outcome.audit = audit(self.network.warehouse, self.players)

    def _run(self, *arguments):
        done = subprocess.run(**self._system.command(*arguments), capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout
