"""The agent's logic, with no threads: it acts only when called, on the host, card and link it is given."""

from __future__ import annotations

import threading
import zlib
from contextlib import suppress
from random import Random

from player_agent import __version__
from player_agent.clock import SERVER, SOURCE_NAMES, Clock, Stamp
from player_agent.folder import Folder, publish
from player_agent.host import Host
from player_agent.link import Link
from player_agent.pieces import MAX_PIECE_LINES
from player_agent.protocol import MAX_CLOCK_SKEW_MS
from player_agent.recorder import Recorder, Recording, Run, left_behind
from player_agent.sender import Sender, Stopped
from player_agent.spool import MAX_BACKLOG_PIECES, Spool

FLUSH_MS = 300_000
UPLOAD_MS = 900_000
_FIRST_CALL_MS = 60_000
_MAX_UNFLUSHED_LINES = 2000
_HARDWARE_NOTE = "hardware-clock"


class Core:
    """`tend_card` and `tend_link` may run in a thread each. Every `_ms` here is an uptime."""

    def __init__(
        self,
        screen_id: str,
        token: str,
        *,
        host: Host,
        card: Folder,
        ram: Folder,
        link: Link,
        random: Random,
        flush_ms: int = FLUSH_MS,
        upload_ms: int = UPLOAD_MS,
        max_pieces: int = MAX_BACKLOG_PIECES,
    ) -> None:
        self._host, self._card = host, card
        self._flush_every_ms, self._upload_every_ms = flush_ms, upload_ms
        self._lock = threading.Lock()  # For the spool and the clock.
        self._sending = threading.Lock()
        self._is_closed = False
        self._dropped_lines = self._hardware_proven_ms = self._due_through = 0
        with suppress(OSError, ValueError):
            self._hardware_proven_ms = int(card.read(_HARDWARE_NOTE))
        self._clock = Clock(host, self._hardware_proven_ms)
        self._spool = Spool(card, ram, max_pieces)
        self._sender = Sender(self._spool, self._clock, host, link, token, random, self._lock)

        earlier = list(left_behind(ram))
        for known in (self._spool.evidence(host.os_boot), *(recording.stamp for recording in earlier)):
            if known:
                self._clock.recall(known)
        self._stamp = self._clock.stamp()
        self.run = Run.draw(screen_id, random)
        self.recorder = Recorder(ram, self.run, self._stamp)
        for recording in earlier:
            is_this_boot = recording.stamp.os_boot == host.os_boot
            self._store(recording, self._stamp if is_this_boot else recording.stamp, is_replay=True)
        self._event("boot")
        self.flush()  # So the server learns of a boot that lasts less than a flush interval.

        # After a blackout every screen starts at once. Its id gives each its own place in the cycle.
        place = zlib.crc32(screen_id.encode()) / 2**32
        now_ms = host.uptime_ms()
        self._upload_ms = now_ms + int(place * upload_ms)
        self._flush_ms = now_ms + int(place * upload_ms) % flush_ms
        self._ask_time_ms: int | None = now_ms + int(place * min(_FIRST_CALL_MS, upload_ms))

    @property
    def is_busy(self) -> bool:
        """Whether a signal handler that called the agent now would deadlock with the code it interrupted."""
        return self._lock.locked() or self.recorder.lock.locked()

    def next_due_ms(self) -> int:
        """The uptime at which `tend_card` or `tend_link` next has work to do."""
        due = [self._flush_ms, self._upload_ms]
        if self._ask_time_ms is not None:
            due.append(self._ask_time_ms)
        if self._spool.waits(self._due_through):
            due.append(self._sender.retry_ms)
        return min(due)

    def tend_card(self) -> None:
        with self._lock:
            now_ms = self._host.uptime_ms()
            if self._is_closed:
                return
            if now_ms >= self._flush_ms:
                self._flush_ms = _next(self._flush_ms, self._flush_every_ms, now_ms)
                if not self.recorder.waiting:
                    self._event("heartbeat")
                self._flush()
            elif not self._stamp.is_verified and self._clock.stamp().is_verified:
                self._flush()  # This piece's stamp dates all the earlier ones, even after a power cut.
            elif self.recorder.waiting >= _MAX_UNFLUSHED_LINES:
                self._flush()
            if now_ms >= self._upload_ms:
                self._upload_ms = _next(self._upload_ms, self._upload_every_ms, now_ms)
                # Retries until the next upload leave newer pieces unsealed, which saves writes to the card.
                self._due_through = self._spool.last_number

    def tend_link(self) -> None:
        with self._sending, suppress(Stopped):
            now_ms = self._host.uptime_ms()
            if self._ask_time_ms is not None and now_ms >= self._ask_time_ms:
                # Until the time is known, a power cut would leave this boot's lines unverified for good.
                if self._now().source < SERVER:
                    self._sender.ask_time()
                self._ask_time_ms = None if self._now().is_verified else now_ms + self._flush_every_ms
            with self._lock:
                is_due = self._spool.waits(self._due_through) and now_ms >= self._sender.retry_ms
            if is_due:
                self._sender.send(self._due_through)

    def flush(self) -> None:
        """Put what has been recorded on the card now."""
        with self._lock:
            if not self._is_closed:
                self._flush()

    def upload(self) -> bool:
        """Send all that has been flushed now, unless the server asked for a pause. True if none is left."""
        with self._sending, suppress(Stopped):
            self._due_through = through = self._spool.last_number
            return self._host.uptime_ms() >= self._sender.not_before_ms and self._sender.send(through)
        return False

    def shut_down(self) -> None:
        """Record the boot's last line and flush. `upload` still works."""
        with self._lock:
            if not self._is_closed:
                self._flush(is_last=True)
                self._is_closed = True

    def stop(self) -> None:
        """Stop reading and writing the spool, so that another agent can take it."""
        with self._lock:
            self._is_closed = self._sender.is_stopped = True

    def status(self) -> dict[str, object]:
        now = self._now()
        confirmed_ms = self._sender.last_confirmed_ms
        return {
            "version": __version__,
            "screen_id": self.run.screen_id,
            "boot": self.run.boot,
            "unflushed_lines": self.recorder.waiting,
            "backlog_lines": self._spool.lines,
            "dropped_lines": self._spool.dropped_lines,
            "clock": SOURCE_NAMES[now.source],
            "clock_correction_ms": now.corrected_ms,
            "seconds_since_upload": None if confirmed_ms is None else (now.taken_ms - confirmed_ms) // 1000,
            "replaced": self._sender.is_replaced,
            "upload_error": self._sender.last_error,
            "card_error": self._spool.card_error,
        }

    def _now(self) -> Stamp:
        with self._lock:
            return self._clock.stamp()

    def _event(self, kind: str, is_last: bool = False) -> None:
        now_ms = self._host.uptime_ms()
        self.recorder.record(f";;{kind}", now_ms, now_ms, is_last)

    def _flush(self, is_last: bool = False) -> None:
        before, stamp = self._stamp, self._clock.stamp()
        self._stamp = stamp
        jumps = (stamp.base_ms - before.base_ms, stamp.corrected_ms - before.corrected_ms)
        if stamp.is_verified != before.is_verified or max(map(abs, jumps)) > MAX_CLOCK_SKEW_MS:
            self._event("clock")
        if self._spool.dropped_lines > self._dropped_lines:
            self._dropped_lines = self._spool.dropped_lines
            self._event("dropped")
        if is_last:
            self._event("shutdown", is_last=True)
        if self.recorder.waiting:
            self._store(self.recorder.take(stamp), stamp)
        else:
            self._spool.catch_up()
        if self._clock.hardware_proven_ms != self._hardware_proven_ms:
            with suppress(OSError):
                publish(self._card, _HARDWARE_NOTE, b"%d" % self._clock.hardware_proven_ms)
                self._hardware_proven_ms = self._clock.hardware_proven_ms

    def _store(self, recording: Recording, stamp: Stamp, is_replay: bool = False) -> None:
        boot, lines = recording.run.boot, recording.lines(stamp.base_ms)
        for first in range(0, len(lines), MAX_PIECE_LINES):
            seq = recording.first_seq + first
            if not (is_replay and self._spool.holds(boot, seq)):
                self._spool.add(boot, seq, stamp, lines[first : first + MAX_PIECE_LINES])
        self.recorder.release(recording)  # Nothing is sent before this, so a replay finds its pieces here.


def _next(due_ms: int, every_ms: int, now_ms: int) -> int:
    """The next due time after now. Those that were missed during a suspend are skipped."""
    return now_ms + every_ms - (now_ms - due_ms) % every_ms
