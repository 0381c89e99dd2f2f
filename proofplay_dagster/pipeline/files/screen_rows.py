"""A file's rows by screen, since an upload is one screen's."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from player_agent.protocol import is_id

Refuse = Callable[[Path, str], None]  # Is told of a file that cannot be read to its end, and why.


class ScreenRows(NamedTuple):
    path: Path
    screen_id: str  # Empty for rows whose screen cannot be read.
    text: bytes | memoryview  # A line for each row.
    lines: int
    row_numbers: str  # As `formats/row_numbers.py` has them.


@lru_cache(1 << 16)
def screen_id(name: bytes) -> str:
    """The name, or nothing if no screen can have it."""
    try:
        return text if is_id(text := name.decode()) else ""
    except UnicodeDecodeError:
        return ""
