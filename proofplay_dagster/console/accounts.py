"""Named users, their sessions, and one-time login links."""

import getpass
import hashlib
import secrets
from dataclasses import dataclass
from functools import cache
from typing import Any

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from proofplay_dagster.console.store import Store, Transaction
from proofplay_dagster.days import HOUR_MS
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.local import ports
from proofplay_dagster.sql import statements

SQL = statements(__file__)

MAX_NAME = 64
PASSWORD_LENGTHS = range(10, 1025)
ATTEMPTS_A_NAME = 5
ATTEMPTS_AN_ADDRESS = 30
ATTEMPT_MINUTES = 15

_LASTS_MS = {"session": 12 * HOUR_MS, "login_link": HOUR_MS}
_HASHER = PasswordHasher()


class TooManyAttempts(ProofplayError):
    """A sign-in was refused without checking its password."""


@dataclass(frozen=True)
class User:
    name: str
    role: str  # A `viewer` only looks. An `editor` also changes things.

    @property
    def can_change(self) -> bool:
        return self.role == "editor"


@dataclass(frozen=True)
class Accounts:
    """Users are changed by commands, so the author of each change is the system's user."""

    store: Store

    def users(self) -> list[dict[str, Any]]:
        return [row | {"has_password": bool(row["has_password"])} for row in self.store.run(SQL["users"])]

    def add(self, name: str, role: str, password: str) -> None:
        check_name(name)
        if not self._add(name, role, _hashed(password)):
            raise ProofplayError(f"{name!r} is already a user. See `proofplay user password` and `role`.")

    def set_password(self, name: str, password: str) -> None:
        """Ends the user's sessions, and any wait after wrong passwords."""
        password_hash = _hashed(password)
        with self.store.transaction() as transaction:
            _change(transaction, "set_password", name, password_hash=password_hash)
            transaction.run(SQL["end_passes"], name=name)
            transaction.run(SQL["forgive"], name=name)

    def set_role(self, name: str, role: str) -> None:
        with self.store.transaction() as transaction:
            _change(transaction, "set_role", name, role=role)

    def remove(self, name: str) -> None:
        with self.store.transaction() as transaction:
            _change(transaction, "remove", name)

    def login_link(self, name: str | None = None) -> str:
        """A URL that signs a user in once. By default the system's user, who is made an editor if new."""
        if name is None:
            self._add(name := getpass.getuser(), "editor", None)
        if not (users := self.store.run(SQL["user"], name=name)):
            raise _unknown(name)
        settings = self.store.home.settings
        address = ports.http_url(settings.console_host, settings.console_port)
        return f"{address}/enter/{self._issue('login_link', users[0])}"

    def is_unused(self, login_link: str) -> bool:
        return bool(self.store.run(SQL["holder"], digest=token_digest(login_link), kind="login_link"))

    def enter(self, login_link: str) -> str | None:
        """A session, unless the link has been used or has expired."""
        for spent in self.store.run(SQL["spend"], digest=token_digest(login_link), kind="login_link"):
            for user in self.store.run(SQL["user"], **spent):
                return self._issue("session", user)
        return None

    def sign_in(self, name: str, password: str, address: str) -> str | None:
        """A session, or None. An attempt counts before it is checked, so parallel ones gain nothing."""
        name = name.strip()[: MAX_NAME + 1]
        with self.store.transaction() as transaction:
            transaction.run(SQL["forget_old_attempts"], window_ms=ATTEMPT_MINUTES * 60_000)
            limits = {"a_name": ATTEMPTS_A_NAME, "an_address": ATTEMPTS_AN_ADDRESS}
            if not transaction.run(SQL["attempt"], name=name, address=address, **limits):
                raise TooManyAttempts(f"Too many wrong passwords. Try again in {ATTEMPT_MINUTES} minutes.")
        user = next(iter(self.store.run(SQL["user"], name=name)), {})
        try:
            _HASHER.verify(user.get("password_hash") or _decoy(), password)
        except VerificationError:
            return None
        self.store.run(SQL["forgive"], name=name)
        return self._issue("session", user)

    def holder(self, session: str) -> User | None:
        rows = self.store.run(SQL["holder"], digest=token_digest(session), kind="session")
        return User(**rows[0]) if rows else None

    def sign_out(self, session: str) -> None:
        self.store.run(SQL["spend"], digest=token_digest(session), kind="session")

    def _add(self, name: str, role: str, password_hash: str | None) -> bool:
        with self.store.transaction() as transaction:
            if added := transaction.run(SQL["add"], name=name, role=role, password_hash=password_hash):
                transaction.record(getpass.getuser(), "user_add", f"{name} ({role})")
        return bool(added)

    def _issue(self, kind: str, user: dict[str, Any]) -> str:
        token = secrets.token_urlsafe(24)
        with self.store.transaction() as transaction:
            transaction.run(SQL["drop_expired"])
            transaction.run(
                SQL["issue"], digest=token_digest(token), kind=kind, lasts_ms=_LASTS_MS[kind], **user
            )
        return token


def check_name(name: str) -> None:
    """Of a user, or of an API key."""
    if not 0 < len(name) <= MAX_NAME or not name.isprintable() or name != name.strip():
        raise ProofplayError(
            f"{name!r} cannot be a name: use up to {MAX_NAME} printable characters, and no outer space."
        )


def _change(transaction: Transaction, statement: str, name: str, **values: str) -> None:
    if not transaction.run(SQL[statement], name=name, **values):
        raise _unknown(name)
    transaction.record(
        getpass.getuser(), f"user_{statement}", f"{name} ({values['role']})" if "role" in values else name
    )


def _unknown(name: str) -> ProofplayError:
    return ProofplayError(f"There is no user {name!r}. `proofplay user list` shows them.")


def _hashed(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise ProofplayError(f"A password has {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]:,} characters.")
    return _HASHER.hash(password)


@cache
def _decoy() -> str:
    """Checked in place of a missing hash, so that the time taken does not tell who is a user."""
    return _HASHER.hash(secrets.token_hex())


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
