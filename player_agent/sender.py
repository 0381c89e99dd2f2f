"""Getting pieces to the server: when to call, how much to send, and what each answer means."""

from __future__ import annotations

import logging
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from random import Random

from player_agent import __version__, protocol
from player_agent.clock import EARLIEST_MS, SERVER, WALL, Clock, Stamp, judge
from player_agent.host import Host
from player_agent.link import Answer, Link, Request
from player_agent.pieces import MAX_PIECE_LINES, Piece
from player_agent.spool import Spool

log = logging.getLogger("player_agent")

_FIRST_BACKOFF_MS = 4000
_MAX_BACKOFF_MS = 900_000
_MAX_RETRY_AFTER_MS = 3_600_000
_FRESH_TIME_MS = 1_200_000  # Longer than a cycle, so a healthy screen learns the time from its 202s alone.
_FEWEST_LINES = 16  # One packet. Only a 413 goes below.
_MEANINGS = {
    400: "the upload was damaged on its way",
    401: "the token is wrong or revoked",
    407: "the proxy wants a user name and a password, or refuses these",
    413: "even one line is too large",
    429: "it asks for a pause",
    503: "it cannot take uploads now",
}


class Stopped(Exception):
    """The agent closed while a request was under way, and the spool may have another owner."""


class _Refused(OSError):
    def __init__(self, answer: Answer) -> None:
        meaning = _MEANINGS.get(answer.status, "only 202 confirms, so check the address, proxy or portal")
        super().__init__(f"the server answered {answer.status}: {meaning}")
        self.wait_ms = _retry_after_ms(answer)


class Sender:
    """One caller at a time. `lock` guards the spool and the clock, and is never held during a request."""

    def __init__(
        self,
        spool: Spool,
        clock: Clock,
        host: Host,
        link: Link,
        token: str,
        random: Random,
        lock: threading.Lock,
    ) -> None:
        self._spool, self._clock, self._host, self._link = spool, clock, host, link
        self._token, self._random, self._lock = token, random, lock
        self._piece: Piece | None = None
        self._confirmed = 0  # Lines of that piece. After a restart they go again, and count once.
        self._lines_at_once = MAX_PIECE_LINES
        self._failures = 0
        self.is_stopped = False
        self.retry_ms = 0  # Uptimes: the end of the backoff,
        self.not_before_ms = 0  # and of the pause that the server asked for.
        self.last_confirmed_ms: int | None = None
        self.last_error: str | None = None
        self.is_replaced = False

    def send(self, through: int) -> bool:
        """Upload the pieces numbered up to `through`, oldest first, until a request fails."""
        try:
            self._find_time()
            while self._send_some(through):
                self._failures, self.last_error = 0, None
        except OSError as error:
            self._back_off(error)
            return False
        finally:
            self._link.hang_up()
        return True

    def ask_time(self) -> None:
        try:
            self._probe()
        except OSError as error:
            log.info("The time is not known yet: %s.", error)
        finally:
            self._link.hang_up()

    @contextmanager
    def _locked(self) -> Iterator[Stamp]:
        with self._lock:
            if self.is_stopped:
                raise Stopped
            yield self._clock.stamp()

    def _find_time(self) -> None:
        """Learn the time while lines can still be corrected."""
        with self._locked() as now:
            if now.source == SERVER and now.taken_ms - now.checked_ms < _FRESH_TIME_MS and not self._failures:
                return
        answer = self._probe()
        if answer.status in (429, 503):
            raise _Refused(answer)
        with self._locked() as now:
            if now.is_verified:
                return
        # A server that tells the time only in `Date` cannot be told from a portal until it answers 202.
        answer = self._post([b""], {})
        if answer.status not in (202, 400):
            raise _Refused(answer)

    def _probe(self) -> Answer:
        path = f"{protocol.HEALTH_PATH}?{self._random.getrandbits(48):x}"  # No cache has this one's answer.
        return self._exchange(Request("GET", path, {}))

    def _send_some(self, through: int) -> bool:
        with self._locked() as now:
            if self._piece is None:
                self._piece, self._confirmed = self._spool.oldest(now, through), 0
            if (piece := self._piece) is None:
                return False
            lines = piece.lines[self._confirmed : self._confirmed + self._lines_at_once]
            headers = self._clock_headers(piece, now)
            headers[protocol.BACKLOG_HEADER] = str(max(self._spool.lines - self._confirmed - len(lines), 0))
        try:
            answer = self._post(lines, headers)
        except OSError:
            if self._failures:  # Twice in a row: the link may not stay up for this many lines.
                self._lines_at_once = min(max(len(lines) // 2, _FEWEST_LINES), self._lines_at_once)
            raise
        if answer.status == 413 and len(lines) > 1:
            self._lines_at_once = len(lines) // 2
            return True
        if answer.status != 202:
            raise _Refused(answer)
        was_replaced, self.is_replaced = self.is_replaced, protocol.REPLACED_HEADER.lower() in answer.headers
        if self.is_replaced and not was_replaced:
            log.warning("Another player has enrolled for this screen, so new plays are set aside.")
        self._confirmed += len(lines)
        self._lines_at_once = min(self._lines_at_once * 9 // 8 + 1, MAX_PIECE_LINES)
        with self._locked() as now:
            self.last_confirmed_ms = now.taken_ms
            if self._confirmed == len(piece.lines):
                self._spool.confirm(piece)
                self._piece = None
        return True

    def _clock_headers(self, piece: Piece, now: Stamp) -> dict[str, str]:
        """Sealed lines cannot change. If they are wrong, show the server the clock that stamped them."""
        is_this_boot = piece.stamp.os_boot == now.os_boot
        error_ms, stamp = judge(
            piece.stamp, now if is_this_boot else self._spool.evidence(piece.stamp.os_boot)
        )
        is_running = is_this_boot and stamp.source == WALL
        if is_running:
            error_ms = now.base_ms - stamp.base_ms
        headers = piece.headers(stamp.is_verified or is_running)
        headers[protocol.CLOCK_HEADER] = str(now.base_ms + now.taken_ms - error_ms)
        if error_ms or is_running:
            headers[protocol.BOOT_HEADER] = str(piece.entry.boot)
        return headers

    def _post(self, lines: list[bytes], headers: dict[str, str]) -> Answer:
        # Z_FILTERED passes over short matches, which take more bits than the digits that they replace.
        packer = zlib.compressobj(9, wbits=31, strategy=zlib.Z_FILTERED)
        body = packer.compress(b"\n".join([*lines, b""])) + packer.flush()
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Encoding": "gzip",
            protocol.AGENT_HEADER: f"proofplay-agent/{__version__}",
            **headers,
        }
        return self._exchange(Request("POST", protocol.UPLOAD_PATH, headers, body))

    def _exchange(self, request: Request) -> Answer:
        with self._locked() as now:
            now_ms = now.base_ms + now.taken_ms if now.is_verified else None
        answer = self._link.exchange(request, now_ms)
        answered_ms = self._host.uptime_ms()
        server_ms, resolution_ms = _number(answer.headers.get(protocol.TIME_HEADER.lower())), 0
        if not server_ms and answer.status == 202:
            server_ms, resolution_ms = _date_ms(answer.headers.get("date")), 1000
        if server_ms >= EARLIEST_MS:
            with self._locked():
                self._clock.learn(server_ms, resolution_ms, now.taken_ms, answered_ms)
        return answer

    def _back_off(self, error: OSError) -> None:
        if str(error) != self.last_error:
            log.warning("Upload failed: %s. The lines are kept.", error)
        self.last_error = str(error)
        ceiling_ms = min(_FIRST_BACKOFF_MS << min(self._failures, 20), _MAX_BACKOFF_MS)
        self._failures += 1
        self.not_before_ms = self._host.uptime_ms() + (error.wait_ms if isinstance(error, _Refused) else 0)
        self.retry_ms = self.not_before_ms + self._random.randint(ceiling_ms // 4, ceiling_ms)


def _retry_after_ms(answer: Answer) -> int:
    text = answer.headers.get("retry-after")
    sent_ms = _date_ms(answer.headers.get("date"))  # The player's own clock is no measure of a date.
    wait_ms = _number(text) * 1000 or (_date_ms(text) - sent_ms if sent_ms else 0)
    return min(max(wait_ms, 0), _MAX_RETRY_AFTER_MS)


def _number(text: str | None) -> int:
    return int(text) if text and text.isdecimal() and len(text) <= 13 else 0


def _date_ms(text: str | None) -> int:
    try:
        date = parsedate_tz(text)
        return mktime_tz(date) * 1000 if date else 0
    except (ValueError, OverflowError, IndexError):
        return 0
