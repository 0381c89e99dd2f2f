"""The state in the schema `proofplay` of a PostgreSQL database, with the keys in a folder.

Only `load` creates the schema. It also leaves a file beside the keys, which must match the schema's row.
So no setting, however wrong, lets a network's keys be used with empty revocations or another network's.
"""

import hashlib
import secrets
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import RESTORING, Home, write_durably
from proofplay_dagster.sql import statements
from proofplay_dagster.state import leases, server
from proofplay_dagster.state.copies import Copy
from proofplay_dagster.state.interface import (
    DATABASE,
    SCHEMA,
    SHARED,
    TABLES,
    Held,
    Parsed,
    Rows,
    is_key,
    is_lasting,
)

SQL = statements(__file__)

SETTING = "PROOFPLAY_POSTGRES_URL"

# A client that is suspended inside a transaction would otherwise hold up every other.
_SESSION = {"search_path": "proofplay", "idle_in_transaction_session_timeout": "20s"}


@dataclass(frozen=True)
class _Transaction:
    connection: sa.Connection

    def run(self, sql: str, **values: object) -> Rows:
        """PostgreSQL's text cannot hold a NUL, so one becomes the replacement character."""
        values = {
            name: value.replace("\0", "\ufffd") if isinstance(value, str) else value
            for name, value in values.items()
        }
        result = self.connection.execute(sa.text(sql), {"now_ms": days.now_ms(), **values})
        return [
            {name: bytes(value) if isinstance(value, memoryview) else value for name, value in row.items()}
            for row in (result.mappings() if result.returns_rows else ())
        ]

    def read(self, name: str) -> bytes | None:
        return next((row["content"] for row in self.run(SQL["read"], name=name)), None)


class PostgresState:
    def __init__(self, home: Home) -> None:
        self._home = home
        url = server.parse_url(home.settings.postgres_url or "", SETTING)
        self._pool = server.engine(url, _SESSION, pool_size=2, max_overflow=-1, pool_pre_ping=True)
        self._unpooled = server.engine(url, _SESSION, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
        self._has_schema = False

    def identity(self) -> str:
        with self._connection() as connection:
            return self._check(connection)

    def lock(self, name: str, timeout: float | None = None) -> AbstractContextManager[Held]:
        if not (self._home.path / RESTORING).exists():  # A restore writes the warehouse before the state.
            self.identity()
        return leases.hold(self._unpooled, SETTING, name, timeout)

    def read(self, name: str) -> bytes | None:
        with self._checked() as transaction:
            return transaction.read(name)

    def write(self, name: str, content: bytes) -> None:
        self.run(SQL["write"], name=name, content=content)

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        with self.transaction() as transaction:
            transaction.run(SQL["write"], name=name, content=change(transaction.read(name)))

    def remove(self, name: str) -> None:
        self.run(SQL["remove"], name=name)

    def sweep(self, folder: str, seconds: float) -> None:
        self.run(SQL["sweep"], prefix=f"{folder}/", seconds=seconds)

    def follow(self, name: str, parse: Callable[[bytes | None], Parsed]) -> Callable[[], Parsed]:
        self._home.folder("copies")
        path = self._home.folder(f"copies/{self._keys_mark()}") / Path(name).name
        return Copy(path, partial(self.read, name), parse)

    def run(self, sql: str, **values: object) -> Rows:
        with self._checked() as transaction:
            return transaction.run(sql, **values)

    @contextmanager
    def transaction(self) -> Iterator[_Transaction]:
        with self._checked() as transaction:
            transaction.run(SQL["one_at_a_time"])
            yield transaction

    def is_empty(self) -> bool:
        with self._connection() as connection:
            return not connection.run(SQL["exists"])[0]["found"]

    def dump(self) -> dict[str, bytes]:
        paths = [*self._home.path.glob("secrets/[!.]*"), *self._home.keys.glob("[!.]*")]
        files = {
            name: path.read_bytes()
            for path in paths
            if path.is_file() and path.name != SHARED
            if (path.parent == self._home.keys if is_key(name := f"secrets/{path.name}") else True)
            if not is_lasting(name)
        }
        self.identity()
        with self._connection() as live, closing(sqlite3.connect(":memory:")) as copy:
            live.run(SQL["snapshot"])
            lasting = [row["name"] for row in live.run(SQL["names"]) if is_lasting(row["name"])]
            files |= {name: live.read(name) or b"" for name in lasting}
            copy.executescript(SCHEMA)
            for table in TABLES:
                columns = [column for column, *_ in copy.execute(f"SELECT * FROM {table}").description]
                order = "rowid" if table == "changes" else "1"
                rows = live.run(f"SELECT * FROM {table} ORDER BY {order}")
                copy.executemany(_insertion(table, columns), rows)
            copy.commit()
            return files | {DATABASE: copy.serialize()}

    def load(self, files: Mapping[str, bytes], identity: str | None = None) -> None:
        """`identity` is that of the state which this one continues, if it does."""
        mark = self._place_secrets(files)
        with self._connection() as live, closing(sqlite3.connect(":memory:")) as copy:
            live.run(SQL["one_at_a_time"])
            zone = self._home.settings.timezone.key
            live.run(SQL["create"], identity=identity or secrets.token_hex(16), keys=mark, timezone=zone)
            live.run(SCHEMA)
            live.run(SQL["number_changes"])
            for name in filter(is_lasting, files):
                live.run(SQL["write"], name=name, content=files[name])
            if files.get(DATABASE):
                copy.deserialize(files[DATABASE])
            copy.executescript(SCHEMA)
            for table in TABLES:
                rows = copy.execute(f"SELECT * FROM {table}")
                columns = [column for column, *_ in rows.description]
                for row in rows:
                    live.run(_insertion(table, columns), **dict(zip(columns, row, strict=True)))
        # Last, since it lets the keys be used. A crash above this line leaves the load to be run again.
        self._place_key(SHARED, mark.encode())

    def _place_secrets(self, files: Mapping[str, bytes]) -> str:
        """Returns the mark of the keys: a digest of the console's, which is never rotated."""
        for name, content in files.items():
            if is_key(name):
                self._place_key(Path(name).name, content)
            elif name.startswith("secrets/") and not is_lasting(name):
                write_durably(self._home.folder("secrets") / Path(name).name, content)
        for name in ("console", "tokens-1", "evidence-1"):  # No machine may make a first key of its own.
            if not any(self._home.keys.glob(name.replace("-1", "-*"))):
                self._place_key(name, secrets.token_hex(32).encode())
        return hashlib.sha256(self._home.key("console").encode()).hexdigest()[:32]

    def _place_key(self, name: str, content: bytes) -> None:
        """A folder that has the key already may be read-only."""
        self._home.add_key(name, content)
        if (path := self._home.keys / name).read_bytes().strip() != content.strip():
            raise ProofplayError(f"{path} is of another network. Name an empty PROOFPLAY_KEYS_FOLDER.")

    def _keys_mark(self) -> str:
        try:
            return (self._home.keys / SHARED).read_text(encoding="ascii", errors="replace").strip()
        except FileNotFoundError:
            raise ProofplayError(
                f"{SETTING} is set, but {self._home.keys} does not hold the keys of a state in PostgreSQL. "
                "Run `proofplay state move` in the network's home or, if that has been done, set "
                "PROOFPLAY_KEYS_FOLDER to a folder with its keys."
            ) from None

    def _check(self, connection: _Transaction) -> str:
        """Refuse a database that is not this network's. Returns its identity."""
        mark = self._keys_mark()
        if not connection.run(SQL["exists"])[0]["found"]:
            raise ProofplayError(
                f"The database in {SETTING} has no Proofplay state. Name the one that the state was moved "
                "to or, if that is lost, restore a backup."
            )
        (network,) = connection.run(SQL["network"])
        if network["keys"] != mark:
            raise ProofplayError(
                f"The keys in {self._home.keys} and the database in {SETTING} are of two networks. "
                "Check both settings."
            )
        if network["timezone"] != self._home.settings.timezone.key:
            raise ProofplayError(
                f"PROOFPLAY_TIMEZONE is {self._home.settings.timezone.key}, but the network's days and "
                f"months are counted in {network['timezone']}."
            )
        return str(network["identity"])

    @contextmanager
    def _checked(self) -> Iterator[_Transaction]:
        if not self._has_schema:  # A later release may have more tables.
            with self._connection() as connection:
                self._check(connection)
                connection.run(SQL["one_at_a_time"])
                connection.run(SCHEMA)
            self._has_schema = True
        with self._connection() as connection:
            self._check(connection)
            yield connection

    @contextmanager
    def _connection(self) -> Iterator[_Transaction]:
        with server.reachable(SETTING), self._pool.begin() as connection:
            yield _Transaction(connection)


def _insertion(table: str, columns: list[str]) -> str:
    """The names are those of `schema.sql`, or of a dump's table of the same name."""
    names = ", ".join('"{}"'.format(column.replace('"', '""')) for column in columns)
    return f"INSERT INTO {table} ({names}) VALUES ({', '.join(f':{column}' for column in columns)})"
