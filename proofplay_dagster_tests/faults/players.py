"""The screens of a storm: what each truly played, and how it reaches the endpoint."""

import csv
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from random import Random

from player_agent.link import HttpLink, Request
from player_agent.protocol import UPLOAD_PATH
from proofplay_dagster import days
from proofplay_dagster.billing import amendments
from proofplay_dagster.days import DAY_MS, HOUR_MS
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.simulator.bulk import BulkFleet
from proofplay_dagster.simulator.fleet import ORDERS, Fleet
from proofplay_dagster.simulator.link import TranslatingLink
from proofplay_dagster_tests.faults.system import RECOVERY_SECONDS

LOSSY = 0.13
_CONNECTIONS = 8


@dataclass
class Generated:
    """Screens whose lines are generated, and so are known without a ledger."""

    fleet: BulkFleet
    cycles: int

    def uploads(self):
        return [upload for cycle in range(self.cycles) for upload in self.fleet.cycle(cycle)]

    def hourly_bodies(self):
        """Each screen and its upload, an hour at a time."""
        for first in range(0, self.cycles, 4):
            bodies = defaultdict(bytes)
            for cycle in range(first, min(first + 4, self.cycles)):
                for upload in self.fleet.cycle(cycle):
                    bodies[upload.screen_id] += upload.body
            yield from bodies.items()


class PatientLink:
    """Waits out the server's outages, which pass in real time while an agent's time is virtual."""

    def __init__(self, link, is_over):
        self._link, self._is_over = link, is_over

    def exchange(self, request, now_ms):
        deadline = time.monotonic() + RECOVERY_SECONDS
        while time.monotonic() < deadline and not self._is_over.is_set():
            with suppress(OSError):
                if (answer := self._link.exchange(request, now_ms)).status != 503:
                    return answer
            time.sleep(0.5)
        raise AssertionError("The endpoint did not come back.")

    def hang_up(self):
        self._link.hang_up()


class Players:
    def __init__(self, plan, home, url, is_over):
        self._url, self._is_over, self._random = url, is_over, Random(plan.seed)
        zone, now_ms = home.settings.timezone, days.now_ms()
        yesterday = days.instant(now_ms, zone).date() - timedelta(days=1)
        monday = yesterday - timedelta(days=yesterday.weekday())
        self.agents = Fleet(plan.agents, monday - timedelta(days=3), monday, zone, plan.seed, 1, LOSSY)
        self.ledger = None
        self.dropped = Counter()

        def generated(prefix, screens, ago_ms, cycles):
            fleet = BulkFleet(screens, 20, start_ms=now_ms - ago_ms, resent=0, seed=plan.seed, prefix=prefix)
            return Generated(fleet, cycles)

        self.busy = generated("BUSY-", plan.screens, 2 * DAY_MS, 4 * plan.hours)
        self.stalled = generated("STALL-", plan.few, 39 * HOUR_MS + HOUR_MS // 2, 39 * 4)
        self.resending = {
            day: generated(f"DAY{day}-", plan.few, day * DAY_MS + HOUR_MS, 1) for day in (40, 4)
        }
        self.generated = [self.busy, self.stalled, *self.resending.values()]
        screens = [screen for each in self.generated for screen in each.fleet.screens]
        self._tokens = Tokens(home).issue([*screens, *self.agents.screen_ids])

    def load_catalog(self, warehouse, folder):
        """Terms by which every generated play with an order is billable."""
        spots = ORDERS | {order: s for each in self.generated for order, s in each.fleet.spot_seconds.items()}
        terms = {"advertiser": "Advertiser", "pricing": "per_play", "price": "0.01", "contracted": 10**9}
        flight = {"starts_on": warehouse.home.settings.first_day, "ends_on": "2099-12-31"}
        files = {
            "orders": [
                {"order_id": order, "spot_seconds": s, **terms, **flight} for order, s in spots.items()
            ],
            "screens": [
                {
                    "screen_id": plan.screen_id,
                    "opens": f"{plan.opens:%H:%M}",
                    "closes": f"{plan.closes:%H:%M}",
                }
                for plan in self.agents.plans
            ]
            + [{"screen_id": screen} for each in self.generated for screen in each.fleet.screens],
        }
        for name, rows in files.items():
            with (folder / f"{name}.csv").open("w", newline="") as file:
                writer = csv.DictWriter(file, list(rows[0]))
                writer.writeheader()
                writer.writerows(rows)
        amendments.load(warehouse, [folder / f"{name}.csv" for name in files])

    def run_agents(self):
        """Real agents, each with a fault of its own, from Friday to Monday."""
        self.ledger = self.agents.run(
            lambda machine: PatientLink(TranslatingLink(HttpLink(self._url), machine), self._is_over),
            self._tokens,
        )

    def send(self, bodies):
        """Send each screen's upload over a lossy link, again and again until its 202 is seen."""
        attempts = []
        for screen, body in bodies:
            while (draw := self._random.random()) < LOSSY:
                self.dropped["request" if draw < LOSSY / 2 else "answer"] += 1
                attempts += [(screen, body)] * (draw >= LOSSY / 2)
            attempts.append((screen, body))
        with ThreadPoolExecutor(_CONNECTIONS) as threads:
            list(threads.map(self._post, (attempts[n::_CONNECTIONS] for n in range(_CONNECTIONS))))

    def _post(self, attempts):
        link = PatientLink(HttpLink(self._url), self._is_over)
        for screen, body in attempts:
            headers = {"Authorization": f"Bearer {self._tokens[screen]}", "Content-Encoding": "gzip"}
            status = link.exchange(Request("POST", UPLOAD_PATH, headers, body), None).status
            assert status == 202, f"An upload of {screen} got {status}."
        link.hang_up()
