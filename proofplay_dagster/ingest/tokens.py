"""Upload tokens: `pp<key number>.<screen in base64url>.<signature>`.

A token is a signature of its screen, so issuing one stores nothing and checking one needs no database.
Revoking gives the screen a new random salt, which changes the only signature that is accepted.
"""

import base64
import hmac
import json
import secrets
from collections.abc import Iterable

from player_agent.protocol import MAX_ID_CHARACTERS, is_id
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, write_durably

KEY_NUMBER = 1  # Named in every token, so that a later key can be accepted beside this one.


class Tokens:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._key = home.secret(f"tokens-{KEY_NUMBER}").encode()
        self._salts_path = home.folder("secrets") / "token-salts.json"
        self._salts: dict[str, str] = {}
        self._salts_version: tuple[int, ...] | None = None

    def issue(self, screen_ids: Iterable[str]) -> dict[str, str]:
        """Each screen's token: the same at every call, until it is revoked."""
        salts = self._current_salts()
        return {screen_id: self._token(screen_id, salts) for screen_id in _checked(screen_ids)}

    def revoke(self, screen_ids: Iterable[str]) -> None:
        """End these screens' tokens for good, in a running endpoint too. `issue` then gives new ones."""
        fresh = {screen_id: secrets.token_hex(8) for screen_id in _checked(screen_ids)}
        with self._home.lock("tokens"):
            write_durably(self._salts_path, json.dumps(self._current_salts() | fresh).encode())

    def screen_of(self, token: str) -> str | None:
        """The screen whose current token this is, if any."""
        salts = self._current_salts()
        try:
            _, screen, _ = token.split(".")
            screen_id = base64.urlsafe_b64decode(screen + "==").decode()
            presented = token.encode("ascii")
        except ValueError:
            return None
        expected = self._token(screen_id, salts).encode()
        return screen_id if hmac.compare_digest(presented, expected) else None

    def _token(self, screen_id: str, salts: dict[str, str]) -> str:
        claim = f"pp{KEY_NUMBER}.{_base64(screen_id.encode())}"
        signature = hmac.digest(self._key, f"{claim}.{salts.get(screen_id, '')}".encode(), "sha256")
        return f"{claim}.{_base64(signature[:24])}"

    def _current_salts(self) -> dict[str, str]:
        """One `stat` unless the file has changed. A damaged file is an error: it would revive old tokens."""
        try:
            status = self._salts_path.stat()
        except FileNotFoundError:
            return self._salts
        version = (status.st_ino, status.st_mtime_ns, status.st_size)
        if version != self._salts_version:
            try:
                self._salts = dict(json.loads(self._salts_path.read_bytes()))
            except (ValueError, TypeError):
                raise ProofplayError(f"{self._salts_path} is damaged. Restore it from a backup.") from None
            self._salts_version = version
        return self._salts


def _checked(screen_ids: Iterable[str]) -> list[str]:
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
