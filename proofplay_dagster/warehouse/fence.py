"""Keeping a replaced writer's late request from landing among its successor's.

A lock ends with its holder, but a request outlives its client: in a buffer, at a proxy, or waiting for a
thread. So every writer has an epoch, and each statement that it sends begins by checking that the epoch is
still the latest. A successor raises the epoch, and then ends what is running (`handover.py`). The engine
lists a statement as running before it makes the check. So a late request is either refused, or is over
before the successor's first query.
"""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from string import Template

from clickhouse_connect.driver.binding import format_query_value
from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.errors import Superseded

SQL = statements(__file__)

# With more threads, the engine would start the second statement of a `PARALLEL WITH` beside the first.
IN_ORDER: dict[str, int | str] = {"max_threads": 1}

_REFUSAL = "A later writer has taken over"
_COMMENTS = re.compile(r"(?:\s*--.*\n)*\s*")
_INSERT_SELECT = re.compile(
    r"(?is)(?P<insert>INSERT\s+INTO\s+(?!FUNCTION\b)[^\s(]+\s*(?:\((?!\s*(?:SELECT|WITH)\b)[^()]*\))?)"
    r"(?P<rows>.*?)(?P<settings>\sSETTINGS\s+\w+\s*=[^()]*)?"
)
_CHANGES_ROWS = re.compile(
    r"(?is)TRUNCATE\b|ALTER\s+TABLE\s+\S+\s+(?:DELETE|UPDATE|(?:DROP|ATTACH|REPLACE)\s+PART(?:ITION)?)\b"
)
_CHANGES_SCHEMA = re.compile(r"(?i)(?:ALTER|CREATE|DELETE|DROP|EXCHANGE|RENAME)\b")


@dataclass(eq=False)
class Epoch:
    """A writer's right to write, for as long as it holds its lock."""

    writer: str
    number: int
    writes: int = 0
    unconfirmed: int = 0  # Writes that are under way or have failed, and so may yet land.
    is_over: bool = False
    _counting: threading.Lock = field(default_factory=threading.Lock, repr=False)

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._counting:
            if self.is_over:
                raise Superseded(f"The writer of {self.writer} has given up its lock, and cannot write.")
            self.writes += 1
            self.unconfirmed += 1
        yield
        with self._counting:
            self.unconfirmed -= 1

    def end(self) -> bool:
        """Allow no more writes. Returns whether the engine has confirmed every one."""
        with self._counting:
            self.is_over = True
            return not self.unconfirmed


def guarded(
    statement: str, epochs: Sequence[Epoch], *, is_replicated: bool = False
) -> tuple[str, dict[str, int | str]]:
    """A statement that the engine refuses once one of the epochs has passed, and its settings."""
    if not epochs:
        return statement, {}
    body = _COMMENTS.sub("", statement, count=1).rstrip()
    if insert := _INSERT_SELECT.fullmatch(body):
        return Template(SQL["insert_select"]).substitute(insert.groupdict(""), passed=_passed(epochs)), {}
    # A replicated database queues a change of schema for its replicas, which `PARALLEL WITH` cannot do.
    if _CHANGES_ROWS.match(body) or (_CHANGES_SCHEMA.match(body) and not is_replicated):
        return Template(SQL["unconditional"]).substitute(statement=body, passed=_passed(epochs)), IN_ORDER
    return statement, {}


def guarded_rows(insert: str, epochs: Sequence[Epoch]) -> str:
    """The same for `INSERT INTO table (columns)`, whose rows follow in the request."""
    return (
        Template(SQL["insert_rows"]).substitute(insert=insert, passed=_passed(epochs)) if epochs else insert
    )


def is_refusal(error: DatabaseError) -> bool:
    return f"Exception: {_REFUSAL}" in str(error)


def _passed(epochs: Sequence[Epoch]) -> str:
    check = Template(SQL["check"])
    return " + ".join(
        check.substitute(writer=format_query_value(epoch.writer), epoch=epoch.number, refusal=_REFUSAL)
        for epoch in epochs
    )
