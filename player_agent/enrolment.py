"""Trading a one-time code for the screen's token, and keeping that in the spool."""

from __future__ import annotations

import json
import os
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from player_agent import protocol
from player_agent.errors import AgentError
from player_agent.folder import ITSELF, UNFINISHED, DiskFolder
from player_agent.link import Link, Request
from player_agent.pieces import Piece
from player_agent.shelves import entries

FILE = "enrolment.json"

_ATTEMPT = "enrolment-attempt"  # With it, the same code works again if its answer was lost.


class Enrolled(NamedTuple):
    """The first three arguments of `Agent`."""

    url: str
    screen_id: str
    token: str


def load(spool: str | os.PathLike[str]) -> Enrolled | None:
    """What `proofplay-agent enrol` left in this spool, if it has run."""
    path = Path(spool, FILE)
    try:
        return Enrolled(**json.loads(path.read_bytes())) if os.access(path, os.F_OK) else None
    except (OSError, ValueError, TypeError) as error:
        raise AgentError(f"{path} cannot be read: {error}. Enrol again with a new code.") from None


def enrol(link: Link, url: str, code: str, spool: Path) -> Enrolled:
    """Refused while an agent runs on the spool, which would go on with a token that has been replaced."""
    with closing(DiskFolder(spool.resolve())) as card:
        card.claim(if_in_use="Stop that agent, enrol with the same code, and start it again.")
        attempt = os.urandom(16).hex()
        with suppress(OSError, ValueError):
            attempt = bytes.fromhex(card.read(_ATTEMPT).decode()).hex() or attempt
        _keep(card, _ATTEMPT, attempt)  # A card that takes no file fails here, before the code is spent.
        asked = {"code": code, "attempt": attempt, "screen_id": _waiting_screen(card)}
        screen_id, token = _ask(link, asked, _enrolled_screen(spool))
        enrolled = Enrolled(url, screen_id, token)
        _keep(card, FILE, json.dumps(enrolled._asdict()))
        card.remove(_ATTEMPT)
    return enrolled


def _enrolled_screen(spool: Path) -> str | None:
    with suppress(AgentError):  # Enrolling is how a damaged file is replaced.
        if enrolled := load(spool):
            return enrolled.screen_id
    return None


def _waiting_screen(card: DiskFolder) -> str | None:
    """Whose lines wait in the spool. Under another screen's token, they would all be set aside."""
    for entry in sorted(entries(card)):
        with suppress(OSError):
            for line in Piece.decode(entry, card.read(entry.name)).whole_lines():
                return line.split(b";")[7].decode()
    return None


def _ask(link: Link, asked: dict[str, str | None], enrolled_screen: str | None) -> tuple[str, str]:
    time_header = protocol.TIME_HEADER.lower()
    request = Request(
        "POST", protocol.ENROL_PATH, {"Content-Type": "application/json"}, json.dumps(asked).encode()
    )
    try:
        # A new board may be in 1970, so the certificate's dates are held against the server's time.
        answer = link.exchange(Request("GET", f"{protocol.HEALTH_PATH}?{os.urandom(6).hex()}", {}), None)
        if (now_ms := answer.headers.get(time_header, "")).isdecimal():
            answer = link.exchange(request, int(now_ms))
        if answer.status == 201:
            given = json.loads(answer.body)
            return given["screen_id"], given["token"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise AgentError(f"The server did not answer: {error}. Try again with the same code.") from None
    finally:
        link.hang_up()
    said = answer.body.decode(errors="replace").strip()
    if time_header not in answer.headers or answer.status == 404 or not said.isprintable():
        said = "Check the address, proxy or portal."
    elif answer.status == 409:
        said += (
            f" This player still has lines of {asked['screen_id']} to upload. "
            "Send them with `proofplay-agent flush`, and then enrol again with the same code."
        )
    elif answer.status == 403 and enrolled_screen:
        said += (
            f" This player has already enrolled as screen {enrolled_screen}, and keeps that token. "
            "Enrolling again takes a new code."
        )
    raise AgentError(f"The server answered {answer.status}. {said}")


def _keep(card: DiskFolder, name: str, text: str) -> None:
    """Durably, and for the spool's owner alone, even when root enrols."""
    try:
        card.remove(UNFINISHED)
        with open(card.path / UNFINISHED, "x", opener=partial(os.open, mode=0o600)) as file:
            file.write(text)
            if os.getuid() == 0:
                with suppress(PermissionError):  # A FAT card has no owners.
                    os.fchown(file.fileno(), card.path.stat().st_uid, card.path.stat().st_gid)
        card.sync(UNFINISHED)
        card.rename(UNFINISHED, name)
        card.sync(ITSELF)
    except OSError as error:
        raise AgentError(
            f"{card.path} cannot be written: {error.strerror}. Try again with the same code."
        ) from None
