"""How this network's backups stand, kept in its state so that no alert has to reach the destination."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import BaseModel, ValidationError

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.state.connect import open_state

DOCUMENT = "backed-up"

Work = Literal["backup", "access", "books", "drill"]

FAILURES: dict[Work, str] = {
    "backup": "The last backup failed.",
    "access": "The latest keys, revocations and users are not backed up.",
    "books": "The latest invoice numbers and mail recipients are not backed up.",
    "drill": "The last drill failed.",
}


class Standing(BaseModel):
    made_ms: int | None = None  # When a backup was last completed, to a file or to the destination.
    drill_since_ms: int | None = None  # The last drill that passed or, before any, the first backup.
    saved: dict[Work, str] = {}  # A digest of what the destination last got.
    failures: dict[Work, str] = {}  # Of the last attempt.


def load(home: Home) -> Standing:
    return _parse(open_state(home).read(DOCUMENT))


def change(home: Home, edit: Callable[[Standing], object]) -> None:
    def edited(content: bytes | None) -> bytes:
        edit(standing := _parse(content))
        return standing.model_dump_json().encode()

    open_state(home).update(DOCUMENT, edited)


def note_backup(home: Home, ledgers: str | None = None) -> None:
    """`ledgers` is given for a backup to the destination."""

    def edit(standing: Standing) -> None:
        standing.made_ms = days.now_ms()
        if ledgers:
            standing.saved["backup"] = ledgers
            standing.drill_since_ms = standing.drill_since_ms or standing.made_ms

    change(home, edit)


@contextmanager
def attempting(home: Home, work: Work) -> Iterator[None]:
    """A failure stands as an alert until the same work succeeds."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, ProofplayError | OSError) else f"{type(error).__name__}."
        change(home, lambda standing: standing.failures.update({work: cause}))
        raise
    change(home, lambda standing: standing.failures.pop(work, None))


def _parse(content: bytes | None) -> Standing:
    try:
        return Standing.model_validate_json(content or b"{}")
    except ValidationError:  # Then everything is due again.
        return Standing()
