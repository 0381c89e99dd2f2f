"""Upload tokens: `pp<key number>.<screen in base64url>.<signature>`.

A token is a signature of its screen, so issuing one stores nothing and checking one needs no database.
Revoking gives the screen a new random salt, which changes the only signature that is accepted under each key.

The signature of an enrolled player's token also covers, and is followed by, the instant of its enrolment.
So every endpoint accepts it at once, and can still tell it from that of the player that it replaced.
"""

import base64
import hmac
import json
import os
import re
import secrets
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from player_agent.protocol import MAX_ID_CHARACTERS, is_id
from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.succession import DOCUMENT, Succession
from proofplay_dagster.key_ring import RETIRED, KeyRing, parse_retired
from proofplay_dagster.state.connect import open_state

KEYS = "tokens"
KEY_HEADER = "Proofplay-Key"  # The endpoint adds it to an upload: the number of its token's key.
BACKLOG_DAYS = 60  # For which a replaced player may still send what it had. The agent keeps 41 days.

_SALTS = "secrets/token-salts.json"
_TOKEN = re.compile(r"pp([0-9]{1,6})\.([\w-]+)\.[\w-]{32}([0-9]{1,15})?", re.ASCII)


class Holder(NamedTuple):
    screen_id: str
    key_number: int


class Tokens:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._state = open_state(home)
        self._ring = KeyRing(home, KEYS)
        self._keys: dict[int, tuple[str, bytes]] = {}

    def issue(self, screen_ids: Iterable[str]) -> dict[str, str]:
        """The token of each screen's current player: the same until a revocation, rotation or enrolment."""
        salts, (number, key) = _parse_salts(self._state.read(_SALTS)), self._ring.current()
        succession = Succession.parse(self._state.read(DOCUMENT))
        return {
            screen_id: _token(Holder(screen_id, number), key, salts, succession.current(screen_id))
            for screen_id in checked_ids(screen_ids)
        }

    def of_player(self, screen_id: str, enrolled_ms: int, salt: str) -> str:
        number, key = self._ring.current()
        return _token(Holder(screen_id, number), key, {screen_id: salt}, enrolled_ms)

    def salt(self, screen_id: str) -> str:
        """It changes whenever the screen's tokens are revoked."""
        return _parse_salts(self._state.read(_SALTS)).get(screen_id, "")

    def revoke(self, screen_ids: Iterable[str]) -> None:
        """End these screens' tokens under every key, in running endpoints too. `issue` gives new ones."""
        fresh = {screen_id: secrets.token_hex(8) for screen_id in checked_ids(screen_ids)}
        self._state.update(_SALTS, lambda content: json.dumps(_parse_salts(content) | fresh).encode())

    def holder(self, token: str) -> Holder | None:
        """Whose token this is, if it may upload. See also `replaced_ms`."""
        salts, retired, succession = self._salts(), self._retired(), self._succession()
        if not (claim := _TOKEN.fullmatch(token)):
            return None
        try:
            holder = Holder(base64.urlsafe_b64decode(claim[2] + "==").decode(), int(claim[1]))
        except ValueError:
            return None
        key = None if f"{KEYS}-{holder.key_number}" in retired else self._key(holder.key_number)
        enrolled_ms = int(claim[3] or 0)
        if not (key and hmac.compare_digest(token, _token(holder, key, salts, enrolled_ms))):
            return None
        replaced_ms = succession.replaced_ms(holder.screen_id, enrolled_ms)
        return None if replaced_ms and days.now_ms() > replaced_ms + BACKLOG_DAYS * days.DAY_MS else holder

    def replaced_ms(self, screen_id: str, token: str) -> int | None:
        """From when a token that `holder` accepts has no right to new plays, if its player was replaced."""
        claim = _TOKEN.fullmatch(token)
        return self._succession().replaced_ms(screen_id, int(claim[3] or 0)) if claim else None

    def _key(self, number: int) -> bytes | None:
        """One `stat` for a key that has been read, so that deleting it counts at once."""
        if (known := self._keys.get(number)) and os.access(known[0], os.F_OK):
            return known[1]
        if key := self._ring.key(number):
            self._keys[number] = (str(self._ring.path(number)), key)
        return key

    @cached_property
    def _salts(self) -> Callable[[], dict[str, str]]:
        return self._state.follow(_SALTS, _parse_salts)

    @cached_property
    def _succession(self) -> Callable[[], Succession]:
        return self._state.follow(DOCUMENT, Succession.parse)

    @cached_property
    def _retired(self) -> Callable[[], frozenset[str]]:
        return self._state.follow(RETIRED, parse_retired)


def _parse_salts(content: bytes | None) -> dict[str, str]:
    """A damaged document is an error: it would revive old tokens."""
    try:
        return {} if content is None else dict(json.loads(content))
    except (ValueError, TypeError):
        raise ProofplayError(f"{_SALTS} is damaged. Restore it from a backup.") from None


def _token(holder: Holder, key: bytes, salts: dict[str, str], enrolled_ms: int) -> str:
    claim = f"pp{holder.key_number}.{_base64(holder.screen_id.encode())}"
    signed = f"{claim}.{salts.get(holder.screen_id, '')}" + (f".{enrolled_ms}" if enrolled_ms else "")
    signature = hmac.digest(key, signed.encode(), "sha256")
    return f"{claim}.{_base64(signature[:24])}{enrolled_ms or ''}"


def checked_ids(screen_ids: Iterable[str]) -> list[str]:
    screen_ids = list(screen_ids)
    for screen_id in screen_ids:
        is_text = not any("\ud800" <= character <= "\udfff" for character in screen_id)
        if not (screen_id and is_text and is_id(screen_id)):
            raise ProofplayError(
                f"{screen_id[:80]!r} is not a screen id: it must be 1 to {MAX_ID_CHARACTERS} characters of "
                "UTF-8 text, with no semicolon or control character. No token was changed."
            )
    return screen_ids


def _base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
