"""What reading a file gives: its rows by screen, as an upload is one screen's, and a report of the rest."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from player_agent.protocol import is_id

Advance = Callable[[int], None]  # Is called with the number of bytes just read from the disk.


class ScreenRows(NamedTuple):
    path: Path
    screen_id: str  # Empty for rows whose screen cannot be read.
    text: bytes | memoryview  # A line for each row.
    lines: int
    row_numbers: str  # As `formats/row_numbers.py` writes them.
    ids: frozenset[str] = frozenset()  # Those of the rows' ids that a mapping to orders may have.
    set_aside_as: str = ""
    is_from_cms: bool = False  # If so, its times are in the CMS's zone and not the screen's.
    player: str = ""  # Broadsign's. The `screen_id` is the frame until `Ties.apply` has decided.
    first_wall_ms: int = 0  # The earliest start among a vendor's rows, by the wall clock.


@dataclass
class ImportReport:
    """What became of the files of one import, beyond the counts that the books have for its batches."""

    import_id: int = 0
    batches: list[int] = field(default_factory=list)
    refused: dict[Path, str] = field(default_factory=dict)  # Files not stored to their end, and why.
    skipped: Counter[str] = field(default_factory=Counter)  # Rows that were not stored, by kind.
    unmapped: Counter[str] = field(default_factory=Counter)  # Rows by the id that has no order.
    notes: set[str] = field(default_factory=set)


@lru_cache(1 << 16)
def screen_id(name: bytes) -> str:
    """The name, or nothing if no screen can have it."""
    try:
        return text if is_id(text := name.decode()) else ""
    except UnicodeDecodeError:
        return ""
