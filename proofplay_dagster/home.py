"""The folder that holds all local state, the locks in it, and the keys."""

import fcntl
import logging
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.settings import Settings

WRONG_HOME = "Check PROOFPLAY_HOME, or run this from the folder that has your .env file."
RESTORING = "restoring"  # A file that the home has from the start of a restore to its end.

log = logging.getLogger(__name__)


class LockHeld(ProofplayError):
    """Another process or thread kept a lock for longer than the caller would wait."""


@dataclass(frozen=True)
class Home:
    settings: Settings

    @classmethod
    def load(cls, *, create: bool = False) -> "Home":
        """The home that this process's settings name. Without `create`, it must exist.

        A command run from the wrong folder finds no `.env`, and must not report success on an empty home.
        With the state in PostgreSQL, a new home lacks nothing.
        """
        settings = Settings.load()
        return cls.open(settings) if create or settings.postgres_url else cls.existing(settings)

    @classmethod
    def existing(cls, settings: Settings) -> "Home":
        if not os.access(settings.home / "timezone", os.F_OK):
            raise ProofplayError(
                f"{settings.home} is not a Proofplay home. {WRONG_HOME} "
                "To begin a new one, run `proofplay up` or `proofplay catalog load`."
            )
        return cls.open(settings)

    @classmethod
    def open(cls, settings: Settings, *, restoring: bool = False) -> "Home":
        """The home that `settings` name, created if need be. Refuses a time zone other than its first."""
        home = cls(settings)
        try:
            home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A folder that already holds other things keeps its mode; ours inside it are private anyway.
            if not any(home.path.iterdir()) and home.path.stat().st_uid == os.getuid():
                home.path.chmod(0o700)
            if not (home.path / "timezone").exists():
                log.warning("Creating a new home in %s.", home.path)
            zone = _first_value(home.path / "timezone", lambda: settings.timezone.key)
        except OSError as error:
            raise ProofplayError(
                f"{home.path} cannot be used as the home: {error.strerror}. "
                "Set PROOFPLAY_HOME to a folder that you can write to."
            ) from error
        if not restoring and (home.path / RESTORING).exists():
            raise ProofplayError(
                f"A restore into {home.path} has not finished. Wait for it, or run `proofplay restore` again."
            )
        if zone != settings.timezone.key:
            raise ProofplayError(
                f"PROOFPLAY_TIMEZONE is {settings.timezone.key}, but the days and months in {home.path} "
                f"are counted in {zone}. Set it to {zone}, or use another PROOFPLAY_HOME."
            )
        return home

    @property
    def path(self) -> Path:
        return self.settings.home

    def folder(self, name: str) -> Path:
        """A folder of the home that only its owner can enter."""
        folder = self.path / name
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def secret(self, name: str) -> str:
        """A local service's password: 256 random bits in hexadecimal, made on first use and then kept."""
        return _first_value(self.folder("secrets") / name, lambda: secrets.token_hex(32))

    @property
    def keys(self) -> Path:
        """The folder of the keys that every machine of the network must have. It may be read-only."""
        return self.settings.keys_folder or self.path / "secrets"

    def key(self, name: str) -> str:
        """One of those keys. It is made on first use, unless other machines would then make their own."""
        if not (self.settings.postgres_url or self.settings.keys_folder):
            return self.secret(name)

        def refuse() -> str:
            raise ProofplayError(
                f"{self.keys} has no key {name}. Set PROOFPLAY_KEYS_FOLDER to a folder with the network's "
                "keys. If this home has not moved to PostgreSQL yet, run `proofplay state move`."
            )

        return _first_value(self.keys / name, refuse)

    def add_key(self, name: str, content: bytes) -> None:
        """A key that is there already wins."""
        try:
            if not (self.keys / name).exists():
                self.keys.mkdir(mode=0o700, exist_ok=True)
                write_durably(self.keys / name, content, replace=False)
        except OSError as error:
            raise ProofplayError(
                f"The key {name} cannot be added to {self.keys}: {error.strerror}. Run this with "
                "PROOFPLAY_KEYS_FOLDER set to a copy that you can write, and mount that copy everywhere."
            ) from error

    @contextmanager
    def lock(self, name: str, timeout: float | None = None) -> Iterator[None]:
        """Exclude this home's other processes and threads. To exclude other machines, use the state's.

        Not re-entrant; dies with its process. Raises `LockHeld` after `timeout` seconds, if given.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        with (self.folder("locks") / name).open("a") as file:
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | (0 if deadline is None else fcntl.LOCK_NB))
                    break
                except BlockingIOError:
                    if deadline is not None and time.monotonic() >= deadline:
                        raise LockHeld(
                            f"Another process holds the lock {name!r} in {self.path}. "
                            "Try again when it has finished."
                        ) from None
                    time.sleep(0.02)
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough once a child has been forked.


def write_durably(path: Path, content: bytes | memoryview, *, replace: bool = True) -> None:
    """Write a file for its owner alone, whole or not at all, so that it survives a power cut.

    Without `replace`, a file that is already there wins.
    """
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        with suppress(FileExistsError):
            (os.replace if replace else os.link)(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Make the names that were added to a folder, or taken from it, survive a power cut."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _first_value(path: Path, make: Callable[[], str]) -> str:
    """The file's text. If it is missing, `make` gives it, and racing processes all get the same."""
    if not path.exists():
        write_durably(path, make().encode(), replace=False)
    if not (value := path.read_text().strip()):
        raise ProofplayError(f"{path} is empty. Restore it from a backup.")
    return value
