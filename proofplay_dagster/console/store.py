"""The console's own records, in SQLite in the home, so that logins work while the warehouse is down."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from proofplay_dagster import days
from proofplay_dagster.home import Home
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)


@dataclass(frozen=True)
class Transaction:
    connection: sqlite3.Connection

    def run(self, sql: str, **values: object) -> list[dict[str, Any]]:
        """Every statement may use `:now_ms`."""
        return [dict(row) for row in self.connection.execute(sql, {"now_ms": days.now_ms(), **values})]

    def record(self, author: str, action: str, subject: str) -> None:
        self.run(SQL["record"], author=author, action=action, subject=subject)


class Store:
    """Threads and processes may share it. Nothing is cached, so a removal counts at once."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._path = home.folder("console") / "console.sqlite"
        with self.transaction() as transaction:
            transaction.connection.executescript(SQL["schema"])

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with closing(sqlite3.connect(self._path, timeout=30, isolation_level="IMMEDIATE")) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA foreign_keys = ON")
            with connection:
                yield Transaction(connection)

    def run(self, sql: str, **values: object) -> list[dict[str, Any]]:
        with self.transaction() as transaction:
            return transaction.run(sql, **values)

    def changes(self) -> list[dict[str, Any]]:
        """Who changed users and links, newest first. The warehouse has the authors of everything else."""
        return self.run(SQL["changes"])
