"""One simulated screen: a loop of spots, the real agent's core, and a script of things that go wrong."""

import heapq
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, cycle
from random import Random

from player_agent.core import Core
from player_agent.link import Link
from player_agent.pieces import PieceName
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.simulator.ledger import Airing
from proofplay_dagster.simulator.link import FaultyLink
from proofplay_dagster.simulator.machine import Machine

PARTIAL_SHARE = 0.002
_LAST_ATTEMPTS = 4


@dataclass(frozen=True, slots=True)
class Spot:
    order_id: str  # Empty for house content.
    content_id: str
    seconds: int


class Screen:
    def __init__(
        self, screen_id: str, token: str, loop: Sequence[Spot], machine: Machine, link: Link, random: Random
    ) -> None:
        self.screen_id, self.machine, self.random = screen_id, machine, random
        self.link = FaultyLink(link, machine, random)
        self.airings: list[Airing] = []
        self.agent: Core | None = None
        # What the clock says at power-on, given the truth. None is a clock that NTP has already set.
        self.boot_clock: Callable[[int], int | None] = lambda true_ms: None
        self._token, self._loop = token, cycle(loop)
        self._script: list[tuple[int, int, Callable[[], object]]] = []
        self._places = count()
        self._is_open = False
        self._first_of_os_boot = 0  # In `airings`.
        self._due_ms = 0

    def at(self, true_ms: int, action: Callable[[], object]) -> None:
        heapq.heappush(self._script, (true_ms, next(self._places), action))

    def run(self, until_ms: int) -> None:
        """Play, and follow the script, up to a true instant."""
        while self.machine.true_ms < until_ms:
            if self.agent is None:
                self._pass_time(min(until_ms, self._script[0][0]) if self._script else until_ms)
            else:
                self._play(self.agent, next(self._loop), until_ms)

    def open(self) -> None:
        self._is_open = True
        self.power_on()

    def close(self) -> None:
        """Shut down in good order, as the agent does at SIGTERM."""
        self._is_open = False
        if self.agent:
            self.agent.shut_down()
            self.agent.upload()
        self._power_off()

    def finish(self) -> None:
        """Close with the link mended, so that all the ledger expects reaches the server."""
        self.link.mend()
        if self.agent:
            self.agent.shut_down()
            for attempt in range(_LAST_ATTEMPTS):
                time.sleep(attempt)  # Only the real server can fail now, and it recovers in real time.
                if self.agent.upload():
                    break
                self.machine.true_ms += 60_000
            else:
                error = self.agent.status()["upload_error"]
                raise ProofplayError(f"{self.screen_id} could not upload: {error}.")
        self.close()

    def power_on(self) -> None:
        if self._is_open and self.agent is None:
            self.machine.reboot(self.boot_clock(self.machine.true_ms))
            self.restart_agent()

    def cut_power(self) -> None:
        if self.agent:
            unflushed = self.agent.recorder.waiting
            for airing in self.airings[len(self.airings) - unflushed :]:
                airing.fate = "unflushed"
        self._power_off()

    def restart_agent(self) -> None:
        """Start the agent. One that was running is killed, and writes no shutdown line."""
        machine = self.machine
        self.agent = Core(
            self.screen_id,
            self._token,
            host=machine,
            card=machine.card,
            ram=machine.ram,
            link=self.link,
            random=self.random,
        )

    def tear_a_line(self) -> None:
        """Damage the row of one airing that is on the card and has never been sent."""
        card = self.machine.card
        unsent = [entry for entry in map(PieceName.parse, card.names()) if entry and not entry.is_sealed]
        for airing in reversed(self.airings[:-1]):
            for entry in unsent:
                if entry.holds(airing.boot, airing.seq):
                    rows = card.read(entry.name).split(b"\n")
                    place = airing.seq - entry.first_seq + 1
                    rows[place] = rows[place][: len(rows[place]) // 2]
                    card.damage(entry.name, b"\n".join(rows))
                    airing.fate = "damaged"
                    return

    def _power_off(self) -> None:
        if not self.machine.is_synchronised() and self.link.told_time_to != self.machine.os_boot:
            for airing in self.airings[self._first_of_os_boot :]:
                airing.fate = "unverified" if airing.fate == "counted" else airing.fate
        self.agent, self._first_of_os_boot = None, len(self.airings)

    def _play(self, agent: Core, spot: Spot, until_ms: int) -> None:
        machine, draw = self.machine, self.random.random
        start_ms, start_uptime_ms = machine.true_ms, machine.uptime_ms()
        is_partial = draw() < PARTIAL_SHARE
        end_ms = start_ms + int(spot.seconds * 1000 * (draw() if is_partial else 1) + draw() * 40)
        self._pass_time(min(end_ms, until_ms))
        if self.agent is agent and machine.true_ms == end_ms:
            kind = "partial" if is_partial else "play"
            what = f"{spot.order_id};{spot.content_id};{kind}"
            seq = agent.recorder.record(what, start_uptime_ms, machine.uptime_ms())
            self.airings.append(
                Airing(
                    self.screen_id,
                    agent.run.boot,
                    seq,
                    spot.order_id,
                    spot.content_id,
                    kind,
                    start_ms,
                    end_ms,
                )
            )

    def _pass_time(self, until_ms: int) -> None:
        machine = self.machine
        while True:
            scripted_ms = self._script[0][0] if self._script else until_ms + 1
            next_ms = min(scripted_ms, self._due_ms) if self.agent else scripted_ms
            if next_ms > until_ms:
                break
            machine.true_ms = max(machine.true_ms, next_ms)
            if next_ms == scripted_ms:
                heapq.heappop(self._script)[2]()
            if self.agent:
                self._due_ms = tend(self.agent, machine)
        machine.true_ms = max(machine.true_ms, until_ms)


def tend(agent: Core, machine: Machine) -> int:
    """Do what the agent's two threads would do at this instant. Returns the true time of their next turn."""
    agent.tend_card()
    agent.tend_link()
    agent.tend_card()
    return machine.true_ms_at(agent.next_due_ms())
