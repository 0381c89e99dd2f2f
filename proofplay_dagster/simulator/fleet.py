"""A seeded fleet of lift and mall screens, run for some days that are already past."""

import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, time
from random import Random
from zoneinfo import ZoneInfo

from player_agent.link import HttpLink, Link
from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.simulator.faults import FAULTS
from proofplay_dagster.simulator.ledger import Injection, Ledger
from proofplay_dagster.simulator.link import TranslatingLink
from proofplay_dagster.simulator.machine import Machine
from proofplay_dagster.simulator.screen import Screen, Spot

MAX_SCREEN_DAYS = 2000  # The ledger holds every airing in memory, about 1,900 to a screen's day.

ORDERS = {
    "SIM-BANK": 30,
    "SIM-CINEMA": 30,
    "SIM-GYM": 15,
    "SIM-PHARMACY": 20,
    "SIM-PHONE": 20,
    "SIM-SCHOOL": 30,
    "SIM-SODA": 15,
    "SIM-TRAVEL": 20,
}  # With their spot lengths in seconds.

_VENUES = {"LIFT": (time(8), time(19)), "MALL": (time(10), time(22))}
_HOUSE = Spot("", "news-and-weather", 30)
_ORDERS_IN_A_LOOP = 5
_SCREENS_AT_ONCE = 8  # So that the broker's fsyncs overlap.


@dataclass(frozen=True)
class ScreenPlan:
    """One screen's opening hours, its loop and its fault."""

    screen_id: str
    opens: time
    closes: time
    loop: list[Spot]
    fault: str | None


def check_past(day: date, zone: ZoneInfo) -> None:
    if days.end_ms(day, zone) > days.now_ms():
        raise ProofplayError(f"{day} is not over yet, and the server takes no plays from the future.")


def _seeded_plans(screens: int, seed: int, faulty: float) -> list[ScreenPlan]:
    random = Random(seed)
    unlucky = random.sample(range(screens), round(screens * faulty))
    faults = {number: list(FAULTS)[place % len(FAULTS)] for place, number in enumerate(unlucky)}
    plans = []
    for number in range(screens):
        venue = "MALL" if number % 4 == 3 else "LIFT"
        orders = random.sample(sorted(ORDERS), _ORDERS_IN_A_LOOP)
        loop = [Spot(order, f"{order[4:].lower()}-{random.choice('ab')}", ORDERS[order]) for order in orders]
        screen_id = f"SIM-{venue}-{number + 1:04}"
        plans.append(ScreenPlan(screen_id, *_VENUES[venue], [*loop, _HOUSE], faults.get(number)))
    return plans


class Fleet:
    """Screens that run the real agent. `screens` is their plans, or how many to make up from the seed.

    `faulty` is the share of made-up screens with a fault. They take the faults in the order of `FAULTS`.
    `lossy` is the share of exchanges that every screen's link drops: half as requests, half as answers.
    """

    def __init__(
        self,
        screens: int | Sequence[ScreenPlan],
        first_day: date,
        last_day: date,
        zone: ZoneInfo,
        seed: int = 0,
        faulty: float = 0.1,
        lossy: float = 0.0,
    ) -> None:
        self.days, self.zone = days.between(first_day, last_day), zone
        check_past(last_day, zone)
        count = screens if isinstance(screens, int) else len(screens)
        if count * len(self.days) > MAX_SCREEN_DAYS:
            raise ProofplayError(
                f"{count:,} screens for {len(self.days):,} days is over {MAX_SCREEN_DAYS:,} screen-days. "
                "Simulate less at a time, or use --bulk."
            )
        self._seed, self._lossy = f"{seed}/{first_day}", lossy
        self.plans = _seeded_plans(screens, seed, faulty) if isinstance(screens, int) else screens

    @property
    def screen_ids(self) -> list[str]:
        return [plan.screen_id for plan in self.plans]

    def upload_to(self, url: str, tokens: Mapping[str, str]) -> Ledger:
        """Run against a real endpoint."""
        return self.run(lambda machine: TranslatingLink(HttpLink(url, allow_http=True), machine), tokens)

    def run(self, connect: Callable[[Machine], Link], tokens: Mapping[str, str]) -> Ledger:
        """Run every screen to the last day's closing, by when it has uploaded all that it has."""
        ledger = Ledger()
        agent_log = logging.getLogger("player_agent")
        level = agent_log.level
        agent_log.setLevel(logging.CRITICAL)  # The faults are on purpose.
        threads = ThreadPoolExecutor(_SCREENS_AT_ONCE)
        try:
            runs = threads.map(lambda plan: self._run(plan, tokens[plan.screen_id], connect), self.plans)
            for screen_ledger in runs:
                ledger.airings += screen_ledger.airings
                ledger.faults += screen_ledger.faults
                ledger.dropped += screen_ledger.dropped
        finally:
            threads.shutdown(cancel_futures=True)
            agent_log.setLevel(level)
        return ledger

    def _run(self, plan: ScreenPlan, token: str, connect: Callable[[Machine], Link]) -> Ledger:
        random = Random(f"{self._seed}/{plan.screen_id}")
        hours = [(self._ms(day, plan.opens), self._ms(day, plan.closes)) for day in self.days]
        first_ms, last_ms = hours[0][0], hours[-1][1]
        machine = Machine(first_ms - 1, random)
        screen = Screen(plan.screen_id, token, plan.loop, machine, connect(machine), random)
        screen.link.lost_requests = self._lossy / 2
        screen.link.lost_answers = self._lossy / (2 - self._lossy)  # Of the requests that got through.
        faults = []
        if plan.fault:
            start_ms, end_ms = FAULTS[plan.fault](screen, first_ms)
            faults.append(Injection(plan.screen_id, plan.fault, start_ms, min(end_ms, last_ms)))
        for opens_ms, closes_ms in hours:
            screen.at(opens_ms, screen.open)
            screen.at(closes_ms, screen.close if closes_ms < last_ms else screen.finish)
        screen.run(last_ms)
        return Ledger(screen.airings, faults, screen.link.dropped)

    def _ms(self, day: date, local: time) -> int:
        return days.local_ms(day, local, self.zone)
