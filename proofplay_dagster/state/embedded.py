"""The state in the home: file locks, a file for each document, and SQLite."""

import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, write_durably
from proofplay_dagster.state.interface import DATABASE, SCHEMA, Held, Parsed, Rows, is_lasting


class _FileLock:
    def check(self) -> None:
        """A file lock ends only with its holder."""


@dataclass(frozen=True)
class _Transaction:
    connection: sqlite3.Connection

    def run(self, sql: str, **values: object) -> Rows:
        return [dict(row) for row in self.connection.execute(sql, {"now_ms": days.now_ms(), **values})]


class EmbeddedState:
    """Reading a document makes no file or folder."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._has_schema = False

    def identity(self) -> str:
        """It includes an inode, because a copy of the home does not share its locks."""
        path = self._home.folder("locks") / "home-id"
        if not path.exists():
            write_durably(path, secrets.token_hex(16).encode(), replace=False)
        return f"{path.read_text()}-{path.stat().st_ino}"

    @contextmanager
    def lock(self, name: str, timeout: float | None = None) -> Iterator[Held]:
        with self._home.lock(name, timeout):
            yield _FileLock()

    def read(self, name: str) -> bytes | None:
        try:
            return (self._home.path / name).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, name: str, content: bytes) -> None:
        write_durably(self._place(name), content)

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        with self._home.lock("documents"):
            self.write(name, change(self.read(name)))

    def remove(self, name: str) -> None:
        (self._home.path / name).unlink(missing_ok=True)

    def sweep(self, folder: str, seconds: float) -> None:
        for path in self._files(f"{folder}/"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - seconds:
                    path.unlink()

    def follow(self, name: str, parse: Callable[[bytes | None], Parsed]) -> Callable[[], Parsed]:
        path, parsed = self._home.path / name, parse(None)
        version: tuple[int, ...] | None = None

        def latest() -> Parsed:
            """One `stat` unless the file has changed."""
            nonlocal parsed, version
            try:
                status = path.stat()
            except FileNotFoundError:
                return parsed
            if (found := (status.st_ino, status.st_mtime_ns, status.st_size)) != version:
                parsed, version = parse(path.read_bytes()), found
            return parsed

        return latest

    def run(self, sql: str, **values: object) -> Rows:
        with self._connection() as connection:
            return _Transaction(connection).run(sql, **values)

    @contextmanager
    def transaction(self) -> Iterator[_Transaction]:
        with self._connection() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield _Transaction(connection)

    def is_empty(self) -> bool:
        return not (self.documents() or (self._home.path / DATABASE).exists() or self._secrets())

    def documents(self) -> list[str]:
        """The names of the lasting documents."""
        paths = (path for pattern in ("", "secrets/", "state/") for path in self._files(pattern))
        return [name for path in paths if is_lasting(name := path.relative_to(self._home.path).as_posix())]

    def dump(self) -> dict[str, bytes]:
        try:
            names = sorted({*self._secrets(), *self.documents()})
            files = {name: (self._home.path / name).read_bytes() for name in names}
            if (self._home.path / DATABASE).exists():
                with self._connection() as live, closing(sqlite3.connect(":memory:")) as copy:
                    live.backup(copy)  # Of one transaction, whatever the console is writing.
                    files[DATABASE] = copy.serialize()
        except (OSError, sqlite3.Error) as error:
            raise ProofplayError(f"The files of {self._home.path} cannot be read: {error}.") from error
        return files

    def load(self, files: Mapping[str, bytes]) -> None:
        for name in {*self.documents(), DATABASE} - files.keys():
            self.remove(name)
        for name, content in files.items():
            self.write(name, content)
        self._has_schema = False

    def _secrets(self) -> list[str]:
        return [f"secrets/{path.name}" for path in self._files("secrets/")]

    def _files(self, folder: str) -> Iterator[Path]:
        return (path for path in self._home.path.glob(f"{folder}[!.]*") if path.is_file())

    def _place(self, name: str) -> Path:
        folder, _, file = name.rpartition("/")
        return self._home.folder(folder) / file

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._place(DATABASE), timeout=30, isolation_level=None)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA foreign_keys = ON")
            if not self._has_schema:
                connection.executescript(SCHEMA)
                self._has_schema = True
            yield connection
