"""The Python API: the core on this machine, with a thread for the card and another for the link."""

from __future__ import annotations

import atexit
import logging
import os
import re
import signal
import threading
import zlib
from base64 import urlsafe_b64encode
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from random import SystemRandom
from types import TracebackType

from player_agent.core import FLUSH_MS, UPLOAD_MS, Core
from player_agent.errors import AgentError
from player_agent.folder import DiskFolder
from player_agent.host import ThisHost
from player_agent.link import HttpLink
from player_agent.protocol import MAX_DURATION_MS
from player_agent.recorder import check_id

log = logging.getLogger("player_agent")

_MAX_AGO_MS = 86_400_000


class Play:
    """An airing under way. As a `with` block it is a `play`, or a `partial` if the block raises."""

    def __init__(self, agent: Agent, ids: str) -> None:
        self._agent, self._ids = agent, ids
        self._start_ms = agent._host.uptime_ms()
        agent._under_way[self] = True

    def end(self, *, partial: bool = False) -> None:
        """Record the airing. Only the first call counts."""
        if self._agent._under_way.pop(self, False):
            self._agent._record(self._ids, partial, self._start_ms, self._agent._host.uptime_ms())

    def __enter__(self) -> Play:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.end(partial=kind is not None)


class Agent:
    """Records one screen's airings, keeps them in `spool`, and uploads them to `url`.

    `play` and `record` may be called from any thread, and never wait for the card or the network. The
    agent closes itself at exit, and at SIGTERM unless the program has its own handler.
    """

    def __init__(
        self,
        url: str,
        screen_id: str,
        token: str,
        spool: str | os.PathLike[str],
        *,
        runtime: str | os.PathLike[str] | None = None,
        ca_file: str | None = None,
        allow_http: bool = False,
        proxy: str | None = None,
        flush_seconds: float = FLUSH_MS / 1000,
        upload_seconds: float = UPLOAD_MS / 1000,
    ) -> None:
        check_id("screen_id", screen_id)
        if not screen_id:
            raise AgentError("screen_id is empty.")
        token = token.strip()
        if not token or not all("!" <= character <= "~" for character in token):
            raise AgentError("The token is empty, or has a space or a character that no token has.")
        # The server would confirm every upload, and set all its lines aside.
        named = re.fullmatch(r"pp[0-9]+\.([\w-]+)\.[\w-]+", token)
        if named and named[1] != urlsafe_b64encode(screen_id.encode()).decode().rstrip("="):
            raise AgentError(f"This token is another screen's. Get one with `proofplay token {screen_id}`.")
        if not 0.1 <= flush_seconds <= upload_seconds <= 86_400:
            raise AgentError(
                "Intervals run from 0.1 s to a day, and uploads come no more often than flushes."
            )
        link = HttpLink(url, ca_file, allow_http, proxy)
        self._host = ThisHost()
        self._under_way: dict[Play, bool] = {}
        self._stopping = threading.Event()
        self._closing = threading.Lock()
        self._pid = os.getpid()
        card = DiskFolder(Path(spool).resolve())
        ram = DiskFolder(Path(runtime).resolve() if runtime else default_runtime(card.path))
        self.runtime = ram.path
        if ram.path == card.path:
            raise AgentError(f"{ram.path} cannot be both the spool and the runtime folder, which is in RAM.")
        with ExitStack() as stack:
            for folder in (card, ram):
                stack.callback(folder.close)
                folder.claim()
            if not runtime and ram.path.exists() and ram.path.lstat().st_uid != os.getuid():
                raise AgentError(f"{ram.path} belongs to another user. Remove it, or name a runtime folder.")
            self._core = Core(
                screen_id,
                token,
                host=self._host,
                card=card,
                ram=ram,
                link=link,
                random=SystemRandom(),
                flush_ms=round(flush_seconds * 1000),
                upload_ms=round(upload_seconds * 1000),
            )
            self._folders = stack.pop_all()
        for tend in (self._core.tend_card, self._core.tend_link):
            pause = min(flush_seconds / 4, 1)
            threading.Thread(target=self._repeat, args=(tend, pause), name=tend.__name__, daemon=True).start()
        atexit.register(self.close, upload_seconds=0)
        if _is_main_thread() and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            signal.signal(signal.SIGTERM, _terminate)
        _open_agents.append(self)

    def play(self, order_id: str, content_id: str) -> Play:
        """Start timing an airing. House content has the order ""."""
        return Play(self, _ids(order_id, content_id))

    def record(
        self, order_id: str, content_id: str, duration_ms: float, *, partial: bool = False, ago_ms: float = 0
    ) -> None:
        """Record an airing that the player timed itself, and that ended `ago_ms` ago."""
        end_ms = self._host.uptime_ms() - _milliseconds("ago_ms", ago_ms, _MAX_AGO_MS)
        start_ms = end_ms - _milliseconds("duration_ms", duration_ms, MAX_DURATION_MS)
        self._record(_ids(order_id, content_id), partial, start_ms, end_ms)

    def flush(self) -> bool:
        """Write to the card and upload, now. Waits for both. True if the server confirmed everything."""
        self._core.flush()
        return self._core.upload()

    def status(self) -> dict[str, object]:
        return self._core.status()

    def close(self, upload_seconds: float = 5) -> None:
        """End airings under way as `partial`, flush, and try for `upload_seconds` to upload."""
        if os.getpid() != self._pid:  # A forked child that exits must not end its parent's boot.
            return
        with self._closing:
            if self._stopping.is_set():
                return
            self._stopping.set()
            for play in list(self._under_way):
                play.end(partial=True)
            self._core.shut_down()
            if upload_seconds:
                last = threading.Thread(target=self._core.upload, daemon=True)
                last.start()
                last.join(upload_seconds)
            self._core.stop()
            self._folders.close()
            atexit.unregister(self.close)
            _open_agents.remove(self)

    def __enter__(self) -> Agent:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _record(self, ids: str, partial: bool, start_ms: int, end_ms: int) -> None:
        self._core.recorder.record(ids + (";partial" if partial else ";play"), start_ms, end_ms)
        if _sigterm_waits and _is_main_thread() and not self._closing.locked():
            _flush_and_die()  # A player that records without a pause is busy whenever the signal is repeated.

    def _repeat(self, tend: Callable[[], None], pause: float) -> None:
        while not self._stopping.wait(pause):
            try:
                tend()
            except Exception:
                log.exception("The agent met an error, and will try again in a minute.")
                self._stopping.wait(60)


_open_agents: list[Agent] = []
_sigterm_waits = False


def default_runtime(spool: Path) -> Path:
    """A RAM-backed folder that is this user's and this spool's alone."""
    root = Path("/dev/shm") if Path("/dev/shm").is_dir() else Path(os.environ.get("TMPDIR", "/tmp"))
    return root / f"proofplay-agent-{os.getuid()}-{zlib.crc32(os.fsencode(spool.resolve())):08x}"


def _terminate(number: int, frame: object) -> None:
    global _sigterm_waits
    if any(agent._core.is_busy or agent._closing.locked() for agent in _agents_of_this_process()):
        _sigterm_waits = True  # This thread may be the lock's holder.
        threading.Timer(0.01, os.kill, (os.getpid(), number)).start()
    else:
        _flush_and_die()


def _flush_and_die() -> None:
    """Close the agents, then end the process by SIGTERM, as it would have ended without the handler."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        for agent in _agents_of_this_process():
            with suppress(AgentError):
                agent.close()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTERM)


def _agents_of_this_process() -> list[Agent]:
    return [agent for agent in _open_agents if agent._pid == os.getpid()]


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _ids(order_id: str, content_id: str) -> str:
    check_id("order_id", order_id)
    check_id("content_id", content_id)
    return f"{order_id};{content_id}"


def _milliseconds(name: str, value: object, limit: int) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value <= limit:
        raise AgentError(f"{name} is {value!r:.80}, but must be a number from 0 to {limit:,}.")
    return round(value)
