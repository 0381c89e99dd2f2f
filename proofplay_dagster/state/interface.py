"""What the machines of one network must agree on: locks, documents and tables.

It is kept in the home, or in PostgreSQL. `connect.open_state` gives the one that the settings name.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol, TypeVar

from proofplay_dagster.errors import ProofplayError

Rows = list[dict[str, Any]]
Parsed = TypeVar("Parsed")

SCHEMA = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
TABLES: list[str] = re.findall(r"(?m)^CREATE TABLE IF NOT EXISTS (\w+)", SCHEMA)
DATABASE = "console/console.sqlite"  # The tables' file, in the home and in a dump.
SHARED = "in-postgresql"  # A file beside the keys of a network whose state is there.

_LASTING = re.compile(r"state/[\w.-]+|secrets/token-salts\.json|alerts\.json|last-invoice-number|backed-up")
_KEY = re.compile(r"secrets/(console|[\w-]+-[0-9]+)")


def is_lasting(name: str) -> bool:
    """Whether a document goes into a dump. Others, such as a journal of work under way, do not."""
    return bool(_LASTING.fullmatch(name))


def is_key(name: str) -> bool:
    """Whether a dump's file is one of the network's keys, rather than the password of a local service."""
    return bool(_KEY.fullmatch(name))


class StateUnavailable(ProofplayError):
    """No answer came. A change may or may not have been made."""


class LockLost(ProofplayError):
    """A lock was taken from its holder, who must stop."""


class Held(Protocol):
    def check(self) -> None:
        """Raise `LockLost` unless the lock has been held without a break. It may be lost a moment later."""


class Transaction(Protocol):
    def run(self, sql: str, **values: object) -> Rows:
        """Run one statement. It names its values as in `:name`, and may always use `:now_ms`."""


class State(Protocol):
    """Threads may share it. A document's name is its path in a home: begin a new one with `state/`."""

    def identity(self) -> str:
        """The same for two homes only if they share their locks."""

    def lock(self, name: str, timeout: float | None = None) -> AbstractContextManager[Held]:
        """Exclude every other thread, process and machine. Not re-entrant; dies with its process.

        Raises `LockHeld` after `timeout` seconds. Without one, waits for as long as it takes.
        """

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None:
        """Whole or not at all, and durable on return."""

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        """Read and write, with no other update in between. `change` must not use the state."""

    def remove(self, name: str) -> None: ...

    def sweep(self, folder: str, seconds: float) -> None:
        """Remove a folder's documents that were last written longer ago than this."""

    def follow(self, name: str, parse: Callable[[bytes | None], Parsed]) -> Callable[[], Parsed]:
        """A function that gives the parsed document, and is cheap enough to call for every upload.

        A change shows within seconds. While PostgreSQL is down, it gives the last that this home saw,
        even after a restart. If the home has seen none, it raises.
        """

    def run(self, sql: str, **values: object) -> Rows:
        """Run one statement on the tables of `schema.sql`, as `Transaction.run` does."""

    def transaction(self) -> AbstractContextManager[Transaction]:
        """All or nothing, and one at a time. Keep it short, and use only what it yields meanwhile."""

    def is_empty(self) -> bool:
        """Whether `load` would replace nothing."""

    def dump(self) -> dict[str, bytes]:
        """The secrets, the lasting documents, and the tables as a SQLite file, by their paths in a home."""

    def load(self, files: Mapping[str, bytes]) -> None:
        """Put a dump, of either side and any release, in the place of the state. It can be run again."""
