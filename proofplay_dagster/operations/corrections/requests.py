"""What an operator can ask for. `correcting` previews and applies each."""

from dataclasses import dataclass
from datetime import date

from proofplay_dagster.operations.recovery.set_aside import Choice


@dataclass(frozen=True)
class VoidLines:
    """A screen's lines, and those that match and come later. Days are the network's, of the lines' starts."""

    screen_id: str
    boot: int | None = None
    first: date | None = None
    last: date | None = None


@dataclass(frozen=True)
class VoidImport:
    import_id: int


@dataclass(frozen=True)
class ChangeOffset:
    """Another clock offset for a player's accepted lines. Days are those on which they stand now."""

    screen_id: str
    offset_ms: int
    boot: int | None = None
    first: date | None = None
    last: date | None = None
    was_ms: int | None = None  # Only the lines with this offset. By default, all that have one.


@dataclass(frozen=True)
class Dismiss:
    choice: Choice


@dataclass(frozen=True)
class Withdraw:
    number: int


Request = VoidLines | VoidImport | ChangeOffset | Dismiss | Withdraw
