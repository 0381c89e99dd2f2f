"""The hidden folder in which evidence files grow until they are whole."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

_PREFIX = ".evidence-"
_LOCK = "proofplay.lock"  # Its writer holds it, and a folder without it is not ours to delete.


@contextmanager
def folder(parent: Path) -> Iterator[Path]:
    """A new folder in `parent`, until the block ends. Those that killed writers left there are deleted."""
    for left in parent.glob(f"{_PREFIX}*/{_LOCK}"):
        with suppress(OSError), left.open("r+b") as lock:  # It is in use, or is another user's.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(left.parent)
    with TemporaryDirectory(dir=parent, prefix=_PREFIX) as name, Path(name, "new").open("wb") as lock:
        with suppress(OSError):  # Where files cannot be locked, nobody can tell that a folder was left.
            fcntl.flock(lock, fcntl.LOCK_EX)
            Path(name, "new").rename(Path(name, _LOCK))  # Only now may another writer try it.
        yield Path(name)
