"""Enrolment: short one-time codes, each of which a player can trade for its screen's token."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Iterable, Sequence

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.succession import DOCUMENT, Succession
from proofplay_dagster.ingest.tokens import KEYS, Tokens, checked_ids
from proofplay_dagster.key_ring import KeyRing
from proofplay_dagster.rows import Row
from proofplay_dagster.sql import statements
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.state.interface import Transaction
from proofplay_dagster.translation.phrases import phrase

SQL = statements(__file__)

DEFAULT_HOURS = 72
MAX_HOURS = 720

_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # Crockford's base 32. Ten of them are 50 bits.
_LOOKALIKES = str.maketrans("OIL", "011")


class WrongCode(ProofplayError):
    """A wrong, a used and an expired code get the same message, so that a guess teaches nothing."""

    def __init__(self) -> None:
        super().__init__("The code is wrong, has been used, or has expired.")


class OtherScreen(ProofplayError):
    """The code is good, but not for the screen that the player insisted on."""


class Enrolment:
    def __init__(self, home: Home) -> None:
        self._state = open_state(home)
        self._ring = KeyRing(home, KEYS)
        self._tokens = Tokens(home)
        self._zone = home.settings.timezone

    def make_codes(self, screen_ids: Iterable[str], author: str, hours: float = DEFAULT_HOURS) -> list[Row]:
        """A `code` for each screen. It is never shown again, and changes nothing until a player uses it.

        Earlier codes go on working, so a second run spoils no sheet that has been handed out.
        """
        if not 0 < hours <= MAX_HOURS:
            raise ProofplayError(phrase("A code can last for up to %(most)s hours.", most=MAX_HOURS))
        codes = {screen_id: _draw() for screen_id in checked_ids(screen_ids)}
        expires_ms, (_, key) = days.now_ms() + round(hours * days.HOUR_MS), self._ring.current()
        with self._state.transaction() as tables:
            tables.run(SQL["forget_expired"])
            for screen_id, code in codes.items():
                values = {"screen_id": screen_id, "author": author, "expires_ms": expires_ms}
                tables.run(SQL["make"], digest=_digest(key, code), **values)
            _record(tables, author, "enrol_codes", list(codes))
        expires_at = days.instant(expires_ms, self._zone)
        return [{"screen_id": each, "code": code, "expires_at": expires_at} for each, code in codes.items()]

    def cancel(self, screen_ids: Iterable[str], author: str) -> list[str]:
        """End these screens' unused codes. Returns the screens that had any."""
        with self._state.transaction() as tables:
            had_any = [each for each in checked_ids(screen_ids) if tables.run(SQL["cancel"], screen_id=each)]
            _record(tables, author, "enrol_cancel", had_any)
        return had_any

    def states(self, screen_ids: Iterable[str] | None = None) -> list[Row]:
        """Each screen's enrolments and open code. By default, of all screens that have either."""
        succession = self._succession()
        expiries = {row["screen_id"]: row["expires_ms"] for row in self._state.run(SQL["open"])}
        if screen_ids is None:
            screen_ids = sorted({*expiries, *(each for each, at in succession.enrolled.items() if at)})
        rows = []
        for screen_id in screen_ids:
            enrolled_ms, expires_ms = succession.current(screen_id), expiries.get(screen_id)
            rows.append(
                {
                    "screen_id": screen_id,
                    "enrolled_at": days.instant(enrolled_ms, self._zone) if enrolled_ms else None,
                    "enrolments": len(succession.enrolled.get(screen_id, ())),
                    "code_expires_at": days.instant(expires_ms, self._zone) if expires_ms else None,
                }
            )
        return rows

    def redeem(self, code: str, attempt: str | None = None, expected: str | None = None) -> tuple[str, str]:
        """Enrol a player, in the place of any other. Returns its screen and its token.

        `attempt` is a secret of the player's, with which it can ask again if the answer is lost.
        """
        keys = filter(None, map(self._ring.key, self._ring.numbers()))
        digests = [_digest(key, code) for key in keys]
        # Read first, so that a wrong guess makes no writer wait.
        if not (rows := [row for digest in digests for row in self._state.run(SQL["find"], digest=digest)]):
            raise WrongCode
        digest, screen_id = rows[0]["digest"], rows[0]["screen_id"]
        succession = self._succession()
        # With the salt, so that a player whose token was revoked cannot ask again.
        salt = self._tokens.salt(screen_id)
        proof = hashlib.sha256(f"{salt};{attempt or secrets.token_hex()}".encode()).hexdigest()
        with self._state.transaction() as tables:
            row = next(iter(tables.run(SQL["find"], digest=digest)), None)
            if row is None or row["attempt"] not in (None, proof):
                raise WrongCode
            if expected not in (None, screen_id):
                raise OtherScreen(f"The code is for screen {screen_id}, not {expected}. It is still good.")
            enrolled_ms = row["used_ms"] or succession.next_instant(screen_id, days.now_ms())
            if not row["used_ms"]:
                tables.run(SQL["use"], digest=digest, used_ms=enrolled_ms, attempt=proof)
                tables.run(SQL["cancel"], screen_id=screen_id)
                if succession.current(screen_id):
                    _record(tables, row["author"], "enrol_replace", [screen_id])

        def add(content: bytes | None) -> bytes:
            (latest := Succession.parse(content)).add(screen_id, enrolled_ms)
            return latest.encode()

        self._state.update(DOCUMENT, add)  # A crash above this line leaves the old player its rights.
        return screen_id, self._tokens.of_player(screen_id, enrolled_ms, salt)

    def undo(self, screen_id: str, author: str, enrolled_ms: int | None = None) -> None:
        """Take back a screen's last enrolment, and give the player before it its rights again.

        With `enrolled_ms`, refuses if that is no longer the last, so that a second click undoes no more.
        """

        def undo(content: bytes | None) -> bytes:
            last_ms = (succession := Succession.parse(content)).current(screen_id)
            if not last_ms or enrolled_ms not in (None, last_ms):
                raise ProofplayError(
                    phrase("Screen %(screen)s has no such enrolment to undo.", screen=repr(screen_id))
                )
            succession.undo(screen_id, last_ms)
            return succession.encode()

        self._state.update(DOCUMENT, undo)
        with self._state.transaction() as tables:
            _record(tables, author, "enrol_undo", [screen_id])

    def _succession(self) -> Succession:
        return Succession.parse(self._state.read(DOCUMENT))


def _draw() -> str:
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(5)) for _ in range(2))


def _digest(key: bytes, code: str) -> str:
    """Keyed, because a plain hash of so short a code could be reversed. It forgives how the code is typed."""
    plain = re.sub(r"[\W_]", "", code).upper().translate(_LOOKALIKES)
    return hmac.new(key, f"enrolment.{plain}".encode(), "sha256").hexdigest()


def _record(tables: Transaction, author: str, action: str, screen_ids: Sequence[str]) -> None:
    """One entry of Activity, however many the screens."""
    if screen_ids:
        subject = ", ".join(screen_ids[:5]) + (f" +{len(screen_ids) - 5}" if screen_ids[5:] else "")
        tables.run(SQL["record"], author=author, action=action, subject=subject)
