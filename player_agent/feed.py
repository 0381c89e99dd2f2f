"""How players in any language talk to the daemon: one JSON object a line, on a pipe or a local socket."""

from __future__ import annotations

import json
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from player_agent.agent import Agent, Play
from player_agent.errors import AgentError

log = logging.getLogger("player_agent")

MAX_MESSAGE_BYTES = 4096
MAX_CONNECTIONS = 32

_IDS = {"order_id", "content_id"}
_TIMED = _IDS | {"duration_ms", "ago_ms"}
_FIELDS = {
    "play": _TIMED,
    "partial": _TIMED,
    "start": _IDS,
    "end": set(),
    "fail": set(),
    "status": set(),
    "flush": set(),
}


class Conversation:
    """One player's messages. Only `status`, `flush` and mistakes are answered, so a player need not read."""

    def __init__(self, agent: Agent, place: str, answer: Callable[[bytes], object]) -> None:
        self._agent, self._place, self._answer = agent, place, answer
        self._play: Play | None = None

    def follow(self, stream: BinaryIO) -> None:
        try:
            for number, text in enumerate(_messages(stream), 1):
                try:
                    reply = self._act(*_parse(text)) if text.strip() else None
                except AgentError as error:
                    log.error("%s, line %d: %s", self._place, number, error)
                    reply = {"error": str(error), "line": number}
                if reply:
                    with suppress(OSError):
                        self._answer(json.dumps(reply).encode() + b"\n")
        finally:
            self._end(partial=True)  # The player died in mid-play.

    def _act(self, kind: str, fields: dict[str, Any]) -> dict[str, object] | None:
        if kind == "status":
            return self._agent.status()
        if kind == "flush":
            return {"uploaded": self._agent.flush(), **self._agent.status()}
        if kind in ("end", "fail"):
            if self._play is None:
                raise AgentError(f"There is no start for this {kind}.")
            self._end(partial=kind == "fail")
        elif kind == "start":
            self._end(partial=True)
            self._play = self._agent.play(**fields)
        else:
            self._agent.record(**fields, partial=kind == "partial")
        return None

    def _end(self, partial: bool) -> None:
        if self._play is not None:
            self._play.end(partial=partial)
            self._play = None


def _messages(stream: BinaryIO) -> Iterator[bytes]:
    """Yield each line. One that is too long is cut, but stays over the limit so that it is refused."""
    while text := stream.readline(MAX_MESSAGE_BYTES + 1):
        rest = text
        while rest and not rest.endswith(b"\n"):
            rest = stream.readline(MAX_MESSAGE_BYTES)
        yield text


def _parse(text: bytes) -> tuple[str, dict[str, Any]]:
    if len(text) > MAX_MESSAGE_BYTES:
        raise AgentError(f"The message is over {MAX_MESSAGE_BYTES:,} bytes.")
    try:
        fields = json.loads(text.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise AgentError(f"The message is not JSON in UTF-8: {error}.") from None
    kind = fields.pop("type", None) if isinstance(fields, dict) else None
    if not isinstance(kind, str) or kind not in _FIELDS:
        raise AgentError(f'The message must be an object whose "type" is one of {", ".join(_FIELDS)}.')
    # A misspelt order_id must not turn a paid play into house content.
    if unknown := fields.keys() - _FIELDS[kind]:
        raise AgentError(f"A {kind} has no field {min(unknown)!r:.80}.")
    if missing := _FIELDS[kind] - fields.keys() - {"ago_ms"}:
        raise AgentError(f"A {kind} needs {' and '.join(sorted(missing))}.")
    return kind, fields


@contextmanager
def listening(agent: Agent, path: Path) -> Iterator[None]:
    """Take messages on a socket that the agent's user and group may use."""
    with socket.socket(socket.AF_UNIX) as server:
        try:
            if path.is_socket():
                path.unlink()  # A dead agent's: this one holds the folder's lock.
            server.bind(os.fspath(path))
            path.chmod(0o660)
            server.listen(MAX_CONNECTIONS)
        except OSError as error:
            raise AgentError(f"Cannot listen on {path}: {error}.") from None
        threading.Thread(target=_accept, args=(agent, server), daemon=True).start()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _accept(agent: Agent, server: socket.socket) -> None:
    places = threading.Semaphore(MAX_CONNECTIONS)

    def converse(connection: socket.socket) -> None:
        def answer(reply: bytes) -> None:
            connection.send(reply, socket.MSG_DONTWAIT)  # A player that never reads must not stall its feed.

        try:
            with connection, connection.makefile("rb") as stream, suppress(OSError):
                Conversation(agent, "socket", answer).follow(stream)
        finally:
            places.release()

    while places.acquire() and server.fileno() >= 0:
        try:
            threading.Thread(target=converse, args=(server.accept()[0],), daemon=True).start()
        except OSError:
            places.release()


def ask(path: Path, kind: str) -> dict[str, object] | None:
    """A running daemon's answer to `status` or `flush`, or None if there is no daemon."""
    with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as stream:
        try:
            client.connect(os.fspath(path))
            client.sendall(json.dumps({"type": kind}).encode() + b"\n")
            reply: dict[str, object] = json.loads(stream.readline())
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        except (OSError, ValueError) as error:
            raise AgentError(f"The agent at {path} did not answer: {error}.") from None
        return reply
