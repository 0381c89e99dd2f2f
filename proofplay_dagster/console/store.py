"""The console's own records. They are in the state, so that logins work while the warehouse is down."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from proofplay_dagster.home import Home
from proofplay_dagster.sql import statements
from proofplay_dagster.state import interface
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.state.interface import Rows

SQL = statements(__file__)


@dataclass(frozen=True)
class Transaction:
    _tables: interface.Transaction

    def run(self, sql: str, **values: object) -> Rows:
        """Every statement may use `:now_ms`."""
        return self._tables.run(sql, **values)

    def record(self, author: str, action: str, subject: str) -> None:
        self.run(SQL["record"], author=author, action=action, subject=subject)


class Store:
    """Threads, processes and machines may share it. Nothing is cached, so a removal counts at once."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._state = open_state(home)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self._state.transaction() as tables:
            yield Transaction(tables)

    def run(self, sql: str, **values: object) -> Rows:
        return self._state.run(sql, **values)

    def changes(self) -> Rows:
        """Who changed users, links, API keys and enrolments, newest first. The warehouse has the rest."""
        return self.run(SQL["changes"])
