"""Moving a home's state to PostgreSQL."""

import fcntl
from pathlib import Path

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, sync_folder, write_durably
from proofplay_dagster.state.embedded import EmbeddedState
from proofplay_dagster.state.interface import DATABASE, SHARED, is_key
from proofplay_dagster.state.postgres import SETTING, PostgresState

LEFT_BEHIND = "before-postgresql"  # The home's folder for the files that a move has made stale.

_UNDER_WAY = "moving"  # A file that the home has from the start of a move to its end.


def move(home: Home) -> None:
    """Move the state of this home, or begin one if the home is new. If it is killed, it can be run again."""
    if not home.settings.postgres_url:
        raise ProofplayError(f"Set {SETTING} to the database that the state is to move to.")
    embedded, shared = EmbeddedState(home), PostgresState(home)
    with home.lock("documents"):  # No revocation can come between the dump and the end.
        if not (home.path / "secrets" / SHARED).exists():
            _check_stopped(home)
            files = embedded.dump()
            if not (home.keys / SHARED).exists() or not (home.path / _UNDER_WAY).exists():
                _check_target(home, shared, files)
                write_durably(home.path / _UNDER_WAY, b"")
                shared.load(files, embedded.identity())  # So the warehouse still knows its writers.
            write_durably(home.folder("secrets") / SHARED, (home.keys / SHARED).read_bytes())
        shared.identity()
        for name in [*embedded.documents(), DATABASE]:
            if (path := home.path / name).exists():
                path.replace(home.folder(LEFT_BEHIND) / path.name)
        (home.path / _UNDER_WAY).unlink(missing_ok=True)
        sync_folder(home.path)


def _check_stopped(home: Home) -> None:
    """A process that began before the move would go on with the home's locks and revocations."""
    for path in home.path.glob("locks/*"):
        if path.name != "documents" and _is_locked(path):
            raise ProofplayError(
                f"Proofplay is running in {home.path} ({path.name}). Stop `proofplay up` and any command, "
                "and run this again. Nothing was moved."
            )


def _is_locked(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _check_target(home: Home, shared: PostgresState, files: dict[str, bytes]) -> None:
    is_resumed = (home.path / _UNDER_WAY).exists()
    if not shared.is_empty() and not is_resumed:
        raise ProofplayError(
            f"The database in {SETTING} already holds a state. A further machine needs no move, only "
            "PROOFPLAY_KEYS_FOLDER and a new home. Nothing was moved."
        )
    names = (f"secrets/{path.name}" for path in home.keys.glob("*"))
    if not is_resumed and (foreign := [name for name in names if is_key(name) and name not in files]):
        raise ProofplayError(
            f"{home.keys} has the key {Path(min(foreign)).name}, which {home.path} has not. Run this in the "
            "home that the keys came from, which has their revocations. Nothing was moved."
        )
