"""The keys that programs use the API with. Only a key's SHA-256 is kept."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from proofplay_dagster import days
from proofplay_dagster.console.accounts import check_name, token_digest
from proofplay_dagster.console.store import Store
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.rows import Row
from proofplay_dagster.sql import statements

SQL = statements(__file__)

PREFIX = "ppk_"  # So that a scanner can tell a key that has leaked.

_USE_NOTED_MS = 60_000  # A key's use is written no more often than this.


@dataclass(frozen=True)
class ApiKey:
    name: str
    role: str  # A `viewer` only reads. An `editor` also changes things.

    @property
    def author(self) -> str:
        """What the ledgers, and so Activity, call whoever holds it."""
        return f"api-key:{self.name}"


@dataclass(frozen=True)
class ApiKeys:
    store: Store

    def add(self, name: str, role: str, author: str) -> str:
        """The new key, which cannot be had again."""
        check_name(name)
        key = PREFIX + secrets.token_urlsafe(32)
        with self.store.transaction() as transaction:
            if not transaction.run(SQL["add"], name=name, digest=token_digest(key), role=role, author=author):
                raise ProofplayError(
                    f"There is already an API key {name!r}. Choose another name, or revoke that key first."
                )
            transaction.record(author, "api_key_add", f"{name} ({role})")
        return key

    def revoke(self, name: str, author: str) -> None:
        with self.store.transaction() as transaction:
            if not transaction.run(SQL["revoke"], name=name):
                raise ProofplayError(f"There is no API key {name!r}. `proofplay api-key list` shows them.")
            transaction.record(author, "api_key_revoke", name)

    def confirm(self, names: Iterable[str], author: str) -> None:
        """Let keys from a backup work again. It cannot know which were revoked after it was taken."""
        with self.store.transaction() as transaction:
            for name in dict.fromkeys(names):
                if not transaction.run(SQL["confirm"], name=name):
                    raise ProofplayError(
                        f"No API key {name!r} is held. See `proofplay api-key list`. Nothing was confirmed."
                    )
                transaction.record(author, "api_key_confirm", name)

    def listed(self) -> list[Row]:
        zone = self.store.home.settings.timezone
        return [
            row
            | {"held": bool(row["held"])}
            | {name: row[name] and days.instant(row[name], zone) for name in ("added_at", "last_used_at")}
            for row in self.store.run(SQL["listed"])
        ]

    def holder(self, key: str) -> ApiKey | None:
        """Nothing is cached, so a revoked key fails at its next request."""
        for row in self.store.run(SQL["holder"], digest=token_digest(key)):
            if days.now_ms() - (row["used_ms"] or 0) >= _USE_NOTED_MS:
                self.store.run(SQL["note_use"], digest=token_digest(key))
            return ApiKey(row["name"], row["role"])
        return None
