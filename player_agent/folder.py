"""A flat folder of files, in single operations, so that a test can cut the power between any two."""

# pathlib interns each name, and Python 3.12 never frees those: a leak, in a run of years.
# ruff: noqa: PTH105, PTH108, PTH123

from __future__ import annotations

import errno
import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from player_agent.errors import AgentError

ITSELF = "."
UNFINISHED = "unfinished"


class Folder(Protocol):
    """Any method may raise `OSError`. Nothing is durable before `sync`."""

    def names(self) -> Iterable[str]: ...

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, data: bytes) -> None: ...

    def append(self, name: str, data: bytes) -> None: ...

    def rename(self, name: str, new_name: str) -> None: ...

    def remove(self, name: str) -> None:
        """A file that is already gone is no error."""

    def sync(self, name: str) -> None:
        """Make a file's content durable or, given `ITSELF`, the folder's list of names."""


def publish(folder: Folder, name: str, data: bytes) -> None:
    """After a power cut the file is either absent or whole, and once this returns it is whole."""
    try:
        folder.write(UNFINISHED, data)
        folder.sync(UNFINISHED)
        folder.rename(UNFINISHED, name)
    except OSError:
        with suppress(OSError):
            folder.remove(UNFINISHED)
        raise
    folder.sync(ITSELF)


class DiskFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: int | None = None
        self._appending: tuple[str, int] | None = None

    def claim(self, if_in_use: str = "Stop it, or use another folder.") -> None:
        """Create the folder, and keep other agents out until `close` or this process's death."""
        try:
            missing = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            for folder in missing:
                DiskFolder(folder.parent).sync(ITSELF)
            self._lock = os.open(self.path, os.O_RDONLY)  # The folder itself: a read-only card locks too.
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise AgentError(f"Another agent is using {self.path}. {if_in_use}") from None
        except OSError as error:
            # A bad card must not stop a screen.
            if error.errno not in (errno.EROFS, errno.ENOSPC, errno.EIO):
                raise AgentError(f"{self.path} cannot be used as a folder: {error.strerror}.") from None

    def close(self) -> None:
        self._stop_appending()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def names(self) -> Iterator[str]:
        with os.scandir(self.path) as files:  # One at a time: there may be 12,000.
            yield from (file.name for file in files)

    def read(self, name: str) -> bytes:
        with open(self._at(name), "rb") as file:
            return file.read()

    def write(self, name: str, data: bytes) -> None:
        with open(self._at(name), "wb") as file:
            file.write(data)

    def append(self, name: str, data: bytes) -> None:
        if self._appending is None or self._appending[0] != name:
            self._stop_appending()
            self._appending = name, os.open(self._at(name), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        os.write(self._appending[1], data)

    def rename(self, name: str, new_name: str) -> None:
        os.replace(self._at(name), self._at(new_name))

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._at(name))

    def sync(self, name: str) -> None:
        descriptor = os.open(self._at(name), os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def _at(self, name: str) -> str:
        return f"{self.path}/{name}"

    def _stop_appending(self) -> None:
        if self._appending is not None:
            os.close(self._appending[1])
            self._appending = None


class MemoryFolder:
    """The last resort, when neither the card nor RAM-backed storage takes a file."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def names(self) -> list[str]:
        return list(self.files)

    def read(self, name: str) -> bytes:
        if name not in self.files:
            raise FileNotFoundError(name)
        return self.files[name]

    def write(self, name: str, data: bytes) -> None:
        self.files[name] = data

    def append(self, name: str, data: bytes) -> None:
        self.files[name] = self.files.get(name, b"") + data

    def rename(self, name: str, new_name: str) -> None:
        self.files[new_name] = self.files.pop(name)

    def remove(self, name: str) -> None:
        self.files.pop(name, None)

    def sync(self, name: str) -> None:
        pass
