"""A folder into which an old endpoint writes legacy files. Each is moved only once it is stored."""

import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.files import files, imports, intake, logs
from proofplay_dagster.warehouse.client import Warehouse

IMPORTED = "imported"
REFUSED = "refused"
AUTHOR = "drop folder"

QUIET_SECONDS = 60  # A file that changed since may still be being written.
MAX_FILES_A_RUN = 20_000
RECHECK_SECONDS = 3600  # How often the files of the last `RECHECKED_DAYS` are checked for later writes.
RECHECKED_DAYS = 3

_UNFINISHED = (".tmp", ".part")

State = tuple[int, int]  # A file's size, and when it last changed.


def waiting(folder: Path) -> dict[Path, State]:
    """The files that are ready, as they are now. Imported files that have grown since are brought back."""
    if not folder.is_dir():
        raise ProofplayError(f"PROOFPLAY_DROP_FOLDER is {folder}, which is not a folder.")
    _bring_back_grown_files(folder)
    entries = [each for each in sorted(folder.iterdir()) if each.name not in (IMPORTED, REFUSED)]
    quiet_ns = time.time_ns() - QUIET_SECONDS * 10**9
    ready = {}
    for path in files.find(entries):
        is_finished = path.suffix not in _UNFINISHED and not path.relative_to(folder).parts[0].startswith(".")
        if is_finished and (state := _state(path)) and state[1] <= quiet_ns:
            ready[path] = state
            if len(ready) == MAX_FILES_A_RUN:
                break
    return ready


def take(warehouse: Warehouse, folder: Path, types: Mapping[str, str]) -> tuple[int, dict[Path, str]]:
    """Store the files that are ready. Returns how many there were, and why any were refused."""
    with warehouse.exclusive_writer(imports.WRITER) as warehouse:
        if not (ready := waiting(folder)):
            return 0, {}
        refused = logs.store(
            warehouse, ready, logs.Options(types=types), take=intake.store, author=AUTHOR
        ).refused
        # A crash above this line imports the files again, and they count once. It cannot lose them.
        today = days.today(warehouse.zone).isoformat()
        for path, state in ready.items():
            if _state(path) != state:
                continue  # It has grown meanwhile, so the next run reads it again.
            shelf = folder / REFUSED if path in refused else folder / IMPORTED / today
            moved = _move(path, shelf / path.relative_to(folder))
            if path in refused:
                moved.with_name(f"{moved.name}.why").write_text(f"{refused[path]}\n", encoding="utf-8")
        return len(ready), refused


def _bring_back_grown_files(folder: Path) -> None:
    """An endpoint that keeps a file open goes on writing to it after it has been moved."""
    checked = folder / IMPORTED / ".checked"
    if not checked.parent.is_dir() or (
        checked.exists() and 0 <= time.time() - checked.stat().st_mtime < RECHECK_SECONDS
    ):
        return
    checked.touch()
    for shelf in sorted(checked.parent.glob("????-??-??"))[-RECHECKED_DAYS - 1 :]:
        for path in files.find([shelf]):
            with suppress(FileNotFoundError):
                status = path.stat()
                # A write sets both times. The move set only the ctime, after the file had long been quiet.
                if 0 <= status.st_ctime - status.st_mtime <= QUIET_SECONDS / 2:
                    _move(path, folder / path.relative_to(shelf))


def _state(path: Path) -> State | None:
    with suppress(FileNotFoundError):
        if path.is_file():
            status = path.stat()
            return status.st_size, status.st_ctime_ns  # A copy can keep an old mtime, but not this.
    return None


def _move(path: Path, target: Path) -> Path:
    """To `target`, or beside it if an earlier file has that name."""
    target.parent.mkdir(parents=True, exist_ok=True)
    names = (target.with_name(f"{target.name}.{number}") if number else target for number in count())
    return path.rename(next(name for name in names if not name.exists()))
