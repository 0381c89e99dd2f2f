"""Advertisers' links: each is signed, shows one order, expires and can be revoked."""

import hashlib
import secrets
from collections.abc import Iterable
from typing import Any

from itsdangerous import BadSignature, Signer

from proofplay_dagster.console.store import Store
from proofplay_dagster.days import DAY_MS, instant
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.sql import statements

SQL = statements(__file__)

MAX_DAYS = 365


class Links:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._signer = Signer(store.home.key("console"), salt="link", digest_method=hashlib.sha256)

    def make(self, order_id: str, days: int, author: str) -> None:
        with self._store.transaction() as transaction:
            transaction.run(
                SQL["make"], id=secrets.token_hex(8), order_id=order_id, author=author, lasts_ms=days * DAY_MS
            )
            transaction.record(author, "link_make", order_id)

    def revoke(self, link_id: str, author: str) -> None:
        with self._store.transaction() as transaction:
            for link in transaction.run(SQL["revoke"], id=link_id):
                transaction.record(author, "link_revoke", link["order_id"])

    def held(self) -> list[dict[str, Any]]:
        """The links that came from a backup, and do not work until they are confirmed."""
        zone = self._store.home.settings.timezone
        return [
            link | {name: instant(link[name], zone) for name in ("made_at", "expires_at")}
            for link in self._store.run(SQL["held"])
        ]

    def confirm(self, link_ids: Iterable[str], author: str) -> None:
        with self._store.transaction() as transaction:
            for link_id in link_ids:
                if not (confirmed := transaction.run(SQL["confirm"], id=link_id)):
                    raise ProofplayError(
                        f"No link {link_id!r} is held. See `proofplay link held`. Nothing was confirmed."
                    )
                transaction.record(author, "link_confirm", confirmed[0]["order_id"])

    def of_order(self, order_id: str) -> list[dict[str, Any]]:
        """An order's links that work now, each with its `token`."""
        links = self._store.run(SQL["of_order"], order_id=order_id)
        return [link | {"token": self._signer.sign(link["id"]).decode()} for link in links]

    def find(self, token: str) -> dict[str, Any] | None:
        try:
            link_id = self._signer.unsign(token).decode()
        except BadSignature:
            return None
        return next(iter(self._store.run(SQL["live"], id=link_id)), None)
