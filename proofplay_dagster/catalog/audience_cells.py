"""A screen's `audience` cell, which holds one number or one for each hour of the week."""

import re
from array import array
from collections.abc import Callable
from decimal import Decimal
from functools import cache, lru_cache

from proofplay_dagster.catalog import cells
from proofplay_dagster.catalog.cells import Cell, NumberFormat
from proofplay_dagster.translation.phrases import phrase

HOURS_A_WEEK = 168

# Before it was recorded whether a file gave the audience, an empty cell and a 1 were both stored as 1.
UNRECORDED = "unrecorded"

# One number, or the hours' millionths packed as 64-bit integers, of which a network has millions.
Audience = Decimal | bytes | str

_LONGEST_NUMBER = 40  # Characters.


def numbers(cell: Cell) -> list[Cell]:
    """The numbers that a cell holds. Commas part them only where they cannot be decimal commas."""
    if not isinstance(cell, str) or len(cell) <= _LONGEST_NUMBER:
        return [cell]
    spaced = cell.strip("[]").replace(";", " ").replace("|", " ").replace(", ", " ").split()
    return [*(spaced if len(spaced) >= HOURS_A_WEEK // 7 else re.split(r"[,\s]+", " ".join(spaced)))]


def read(cell: Cell, style: NumberFormat) -> Audience:
    if len(values := numbers(cell)) == 1:
        return cells.amount(cell, style)
    if len(values) != HOURS_A_WEEK:
        raise ValueError(
            phrase("has %(count)s values. Give one, or 168 from Monday 00:00", count=len(values))
        )
    return array("q", map(_reader(style), values)).tobytes()


def write(audience: Audience) -> str:
    if isinstance(audience, bytes):
        return " ".join(map(millionths_text, array("q", audience)))
    return cells.decimal_text(audience) if isinstance(audience, Decimal) else ""


def mean(hourly: bytes) -> Decimal:
    return round(Decimal(sum(array("q", hourly))) / HOURS_A_WEEK / 10**6, 6)


def millionths(cell: Cell, style: NumberFormat) -> int:
    return int(cells.amount(cell, style) * 10**6)


@lru_cache(maxsize=2**16)
def millionths_text(number: int) -> str:
    return cells.decimal_text(Decimal(number).scaleb(-6))


@lru_cache(maxsize=1)
def _reader(style: NumberFormat) -> Callable[[Cell], int]:
    """Reads each distinct number of a file once."""
    return cache(lambda cell: millionths(cell, style))
