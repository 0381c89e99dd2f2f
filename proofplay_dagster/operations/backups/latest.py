"""What a restore must not undo, sent to the destination as soon as it changes.

`access` is the whole state: keys, revocations, users and links. `books` is the last invoice number, and
who gets and got which mail. Both are small, and wait for no backup. A change is found by comparing digests,
so code that revokes something needs to tell nobody.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from datetime import datetime

from proofplay_dagster import days
from proofplay_dagster.home import Home
from proofplay_dagster.operations.backups import archive, snapshot, standing
from proofplay_dagster.operations.backups.destination import Destination, Document, open_destination
from proofplay_dagster.sql import statements
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.state.interface import DATABASE
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

_MAIL_TABLES = ("subscriptions", "mail_attempts")
_PASSING_TABLES = ("passes", "attempts")  # Each sign-in changes them, and a restore ends every session.


class Access(Document):
    saved_at: datetime
    files: dict[archive.HomeFile, bytes]


class Books(Document):
    saved_at: datetime
    last_invoice: int
    tables: dict[str, bytes]  # As Parquet.


def state_files(home: Home) -> dict[str, bytes]:
    return {name: file for name, file in open_state(home).dump().items() if name != standing.DOCUMENT}


def save_access(home: Home, *, always: bool = False) -> None:
    """Needs no warehouse."""
    with open_state(home).lock("backup-access"):  # Or an earlier state could be written over a later one.
        files = state_files(home)
        access = Access(saved_at=days.now(home.settings.timezone), files=files)
        _save(home, None, "access", _digest(files), lambda: access, always)


def save_books(warehouse: Warehouse, *, always: bool = False) -> None:
    def books() -> Books:
        return Books(
            saved_at=days.now(warehouse.zone),
            last_invoice=warehouse.value(snapshot.SQL["last_invoice"]),
            tables={
                name: archive.to_parquet(warehouse.query(SQL["rows"], table=name)) for name in _MAIL_TABLES
            },
        )

    with open_state(warehouse.home).lock("backup-books"):
        _save(warehouse.home, warehouse, "books", warehouse.value(SQL["books"]), books, always)


def ledgers(warehouse: Warehouse) -> str:
    """It changes when the destination does, or the warehouse gets something that no player could resend."""
    return _for_destination(warehouse.home, warehouse.value(SQL["ledgers"]))


def is_backup_due(warehouse: Warehouse) -> bool:
    known = standing.load(warehouse.home)
    return "backup" in known.failures or known.saved.get("backup") != ledgers(warehouse)


def load(destination: Destination) -> tuple[Access, Books]:
    return destination.load("access", Access), destination.load("books", Books)


def _save(
    home: Home,
    warehouse: Warehouse | None,
    name: standing.Work,
    digest: str,
    make: Callable[[], Document],
    always: bool,
) -> None:
    """`always` is for a backup. Until the first of those, there is nothing that a restore could undo."""
    digest, known = _for_destination(home, digest), standing.load(home)
    if not always and known.saved.get(name) == digest and name not in known.failures:
        return
    with standing.attempting(home, name):
        destination = open_destination(home.settings)
        if always or destination.has_owner():
            destination.check_owner(home, warehouse)
            destination.save(name, make())
            standing.change(home, lambda now: now.saved.update({name: digest}))


def _for_destination(home: Home, digest: str) -> str:
    return hashlib.sha256(f"{home.settings.backup_url} {digest}".encode()).hexdigest()


def _digest(files: Mapping[str, bytes]) -> str:
    facts = [(name, file) for name, file in sorted(files.items()) if name not in (DATABASE, "alerts.json")]
    if DATABASE in files:
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(files[DATABASE])
            passing = tuple(f'INSERT INTO "{table}"' for table in _PASSING_TABLES)
            facts += [
                (DATABASE, line.encode()) for line in database.iterdump() if not line.startswith(passing)
            ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()
