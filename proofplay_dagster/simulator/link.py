"""A screen's link: between virtual time and the real endpoint, and unreliable on purpose."""

from collections import Counter
from random import Random

from player_agent.link import Answer, Link, Request
from player_agent.protocol import CLOCK_HEADER, TIME_HEADER
from proofplay_dagster import days
from proofplay_dagster.simulator.machine import Machine

_TIME = TIME_HEADER.lower()


class TranslatingLink:
    """Lets a machine that lives in the past talk to a server that lives now.

    Each side sees the other's clock as far from its own as it truly is.
    """

    def __init__(self, link: Link, machine: Machine) -> None:
        self._link, self._machine = link, machine

    def exchange(self, request: Request, now_ms: int | None) -> Answer:
        asked_ms = days.now_ms()
        if CLOCK_HEADER in request.headers:
            clock_ms = int(request.headers[CLOCK_HEADER]) - self._machine.true_ms + asked_ms
            request = request._replace(headers={**request.headers, CLOCK_HEADER: str(clock_ms)})
        answer = self._link.exchange(request, asked_ms)
        headers = {name: text for name, text in answer.headers.items() if name != "date"}
        if _TIME in headers:
            server_ms = int(headers[_TIME])
            skew_ms = server_ms - min(max(server_ms, asked_ms), days.now_ms())
            headers[_TIME] = str(self._machine.true_ms + skew_ms)
        return Answer(answer.status, headers)

    def hang_up(self) -> None:
        self._link.hang_up()


class FaultyLink:
    def __init__(self, link: Link, machine: Machine, random: Random) -> None:
        self._link, self._machine, self._random = link, machine, random
        self.told_time_to = ""  # The last boot of the machine that heard the server's clock.
        self.dropped: Counter[str] = Counter()  # Requests and answers, lost by chance.
        self.mend()

    def mend(self) -> None:
        self.is_down = self.is_captive = False
        self.lost_requests = self.lost_answers = 0.0  # Shares of all requests.

    def exchange(self, request: Request, now_ms: int | None) -> Answer:
        if self.is_down:
            raise OSError("the network is unreachable")
        if self._random.random() < self.lost_requests:
            self.dropped["request"] += 1
            raise TimeoutError("timed out")
        if self.is_captive:
            return Answer(200, {"date": "Tue, 01 Jan 2030 00:00:00 GMT"})
        answer = self._link.exchange(request, now_ms)
        if self._random.random() < self.lost_answers:
            self.dropped["answer"] += 1
            raise TimeoutError("timed out")
        if _TIME in answer.headers:
            self.told_time_to = self._machine.os_boot
        return answer

    def hang_up(self) -> None:
        self._link.hang_up()
