"""A player on the workbench: the real core on a virtual machine, and a server that follows the protocol."""

import gzip
from collections import namedtuple
from random import Random

from player_agent import protocol
from player_agent.core import Core
from player_agent.link import Answer
from proofplay_dagster.simulator.link import FaultyLink
from proofplay_dagster.simulator.machine import Machine
from proofplay_dagster.simulator.screen import tend

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
START = 1_791_205_200_000

Line = namedtuple("Line", "boot seq order content type start end screen uuid")


def parse(text):
    boot, seq, order, content, kind, start, end, screen, uuid = text.split(";")
    return Line(int(boot), int(seq), order, content, kind, int(start), int(end), screen, uuid)


class Server:
    """Keeps what it confirms, and deals with clocks as docs/players/protocol.md says."""

    def __init__(self, machine):
        self.machine = machine
        self.requests = []  # With the true time of each.
        self.sent = {}  # By boot and seq: every different text that has come.
        self.accepted = {}  # By boot and seq, with the server's correction.
        self.held = {}
        self.torn = []
        self.refuse = lambda request: None
        self.tells_time = True

    def exchange(self, request, now_ms):
        now = self.machine.true_ms
        self.requests.append((now, request))
        if answer := self.refuse(request):
            return answer
        if request.method == "POST":
            self.take(gzip.decompress(request.body), request.headers)
        headers = {protocol.TIME_HEADER.lower(): str(now)} if self.tells_time else {}
        return Answer(202 if request.method == "POST" else 200, headers)

    def take(self, body, headers):
        now = self.machine.true_ms
        skew = now - int(headers.get(protocol.CLOCK_HEADER, now))
        skew = skew if abs(skew) > protocol.MAX_CLOCK_SKEW_MS else 0
        for text in filter(None, body.decode().split("\n")):
            if not text[0].isdigit():
                self.torn.append(text)
                continue
            line = parse(text)
            self.sent.setdefault(line[:2], set()).add(text)
            is_lost = skew and headers.get(protocol.BOOT_HEADER) != str(line.boot)
            if is_lost or protocol.UNVERIFIED_HEADER in headers:
                self.held[line[:2]] = line
            else:
                self.accepted.setdefault(
                    line[:2], line._replace(start=line.start + skew, end=line.end + skew)
                )

    def hang_up(self):
        pass

    @property
    def uploads(self):
        return [request for _, request in self.requests if request.method == "POST"]

    def types(self):
        return [line.type for line in self.accepted.values()]


class Bench:
    def __init__(self, wall_ms=None, seed=0, screen="LIFT-1", **options):
        self.random = Random(seed)
        self.machine = Machine(START, self.random)
        self.card = self.machine.card
        self.server = Server(self.machine)
        self.link = FaultyLink(self.server, self.machine, self.random)
        self.truth = {}  # True starts, by boot and seq.
        self._screen, self._options = screen, options
        self.reboot(wall_ms)

    def reboot(self, wall_ms=None):
        self.machine.reboot(wall_ms)
        self.restart()

    def restart(self):
        machine = self.machine
        parts = {"host": machine, "card": machine.card, "ram": machine.ram, "link": self.link}
        self.agent = Core(self._screen, "token", random=self.random, **parts, **self._options)

    def wait(self, ms):
        until = self.machine.true_ms + ms
        while (due := self.machine.true_ms_at(self.agent.next_due_ms())) <= until:
            self.machine.true_ms = max(due, self.machine.true_ms)
            tend(self.agent, self.machine)
        self.machine.true_ms = until

    def play(self, total_ms, each_ms=10_000, meanwhile=lambda: None):
        for _ in range(total_ms // each_ms):
            start, uptime = self.machine.true_ms, self.machine.uptime_ms()
            self.wait(each_ms // 2)
            meanwhile()
            self.wait(each_ms - each_ms // 2)
            seq = self.agent.recorder.record("SODA;soda-a;play", uptime, self.machine.uptime_ms())
            self.truth[self.agent.run.boot, seq] = start

    def drain(self):
        self.link.mend()
        self.agent.flush()
        assert self.agent.upload()

    def errors(self):
        """How far from the truth each play was accepted. Fails unless all were."""
        return [self.server.accepted[key].start - start for key, start in self.truth.items()]

    def assert_all_billed_on_time(self):
        self.drain()
        assert set(self.errors()) == {0}
        assert self.server.held == {}
