"""The folder or bucket that holds a network's backups. Every file in it is encrypted.

| File | Holds |
| --- | --- |
| `parts/TABLE/…` | The pieces of each part of a table, stored once for all the backups that have the part |
| `backups/NAME` | A backup: the state, and the list of its parts. It is written last |
| `access`, `books` | What has changed since, and a restore must not undo |
| `owner` | Which home and warehouse may write here |
"""

import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.operations.backups.encryption import Damaged, Key
from proofplay_dagster.settings import Settings
from proofplay_dagster.sql import statements
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.storage import Missing, Storage, open_storage
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

BACKUPS = "backups"

_OWNER = "owner"
_NAME = re.compile(r"[0-9]{6,}-[0-9]{8}T[0-9]{6}Z")
_TIME = "%Y%m%dT%H%M%SZ"


class Document(BaseModel):
    """A destination's file that is JSON."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


_Document = TypeVar("_Document", bound=Document)


class _Owner(Document):
    state: str
    warehouse: str
    place: str


@dataclass(frozen=True)
class Destination:
    storage: Storage
    key: Key

    @property
    def place(self) -> str:
        return self.storage.place

    def write(self, name: str, content: bytes | memoryview) -> None:
        self.storage.write(name, self.key.encrypt(name, content))

    def read(self, name: str) -> memoryview:
        try:
            return self.key.decrypt(name, self.storage.view(name), self.place)
        except Missing:
            raise Damaged(f"{self.place}/{name} is missing.") from None

    def save(self, name: str, document: Document) -> None:
        self.write(name, document.model_dump_json().encode())

    def load(self, name: str, kind: type[_Document]) -> _Document:
        try:
            return kind.model_validate_json(bytes(self.read(name)))
        except ValidationError:
            raise ProofplayError(f"{self.place}/{name} is from a newer release. Upgrade Proofplay.") from None

    def backups(self) -> list[str]:
        """Their names, oldest first. Each begins with its number, so a wrong clock cannot reorder them."""
        names = (name.removeprefix(f"{BACKUPS}/") for name in self.storage.sizes(BACKUPS))
        return sorted(filter(_NAME.fullmatch, names), key=_number)

    def next_name(self, taken_at: datetime) -> str:
        return f"{max(map(_number, self.backups()), default=0) + 1:06}-{taken_at.astimezone(UTC):{_TIME}}"

    def has_owner(self) -> bool:
        try:
            self.storage.read(_OWNER)
        except Missing:
            return bool(self.backups())
        return True

    def check_owner(self, home: Home, warehouse: Warehouse | None = None) -> None:
        """Refuse a copy, a new home or an emptied warehouse, whose backups would pass for the latest."""
        advice = "If this one replaces it, run `proofplay backup --take-over`. Otherwise name another folder."
        try:
            owner = self.load(_OWNER, _Owner)
        except Damaged as error:
            raise Damaged(f"{error} It names the home that writes there. {advice}") from None
        if owner.state != open_state(home).identity():
            raise ProofplayError(f"{self.place} has the backups of another home, {owner.place}. {advice}")
        if warehouse and owner.warehouse != warehouse.value(SQL["identity"]):
            raise ProofplayError(f"{self.place} has the backups of another warehouse. {advice}")

    def claim(self, warehouse: Warehouse, *, take_over: bool) -> None:
        """Become the owner if there is none, or with `take_over`. Otherwise, check the owner."""
        if not take_over and self.has_owner():
            self.check_owner(warehouse.home, warehouse)
            return
        for name in [_OWNER, *(f"{BACKUPS}/{name}" for name in self.backups()[-1:])]:
            with suppress(Damaged):
                self.read(name)  # Raises `WrongKey`.
        owner = _Owner(
            state=open_state(warehouse.home).identity(),
            warehouse=warehouse.value(SQL["identity"]),
            place=f"{socket.gethostname()}:{warehouse.home.path}",
        )
        self.save(_OWNER, owner)


def open_destination(settings: Settings) -> Destination:
    if not settings.backup_url:
        raise ProofplayError("Give a PATH, or set PROOFPLAY_BACKUP_URL to a folder or a bucket.")
    key = Key(settings.backup_key)
    return Destination(open_storage(settings.backup_url, "PROOFPLAY_BACKUP_URL"), key)


def taken_at(name: str) -> datetime:
    return datetime.strptime(name.partition("-")[2], _TIME).replace(tzinfo=UTC)


def _number(name: str) -> int:
    return int(name.partition("-")[0])
