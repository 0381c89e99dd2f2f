"""Wall-clock times as instants. Both are milliseconds since 1970, one by the wall and one by UTC."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from player_agent.protocol import MAX_DURATION_MS

_DAY = (
    r"(?:19[7-9]|20\d)\d-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)"
    r"|(?:0[13578]|1[02])-31)|20(?:[02468][048]|[13579][26])-02-29"
)
# Only times that the calendar has, so whatever matches can be converted.
PATTERN = rf"(?:{_DAY})[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d"

_EPOCH = datetime.fromisoformat("1970-01-01")
_MS = timedelta(milliseconds=1)
_STEP_MS = 900_000  # Clocks change only on the quarter hour.

Times = NDArray[np.int64]


def wall_ms(text: str) -> int:
    """Raises `ValueError` unless `text` is a local time with no offset."""
    if not re.fullmatch(rf"{PATTERN}(?:\.\d+)?", text, re.ASCII):
        raise ValueError(text)
    return (datetime.fromisoformat(text) - _EPOCH) // _MS


def instants(start: Times, end: Times, zone: ZoneInfo) -> tuple[Times, Times, NDArray[np.bool_]]:
    """Airings' starts and ends, and which are ambiguous: those are given their earlier reading.

    Where the clocks go back a time has two readings. If only one start gives the airing a possible
    length, that is its start. A time that the clocks skipped is ambiguous too.
    """
    (early, late), (early_end, late_end) = _readings(start, zone), _readings(end, zone)

    def ended(start: Times) -> tuple[Times, NDArray[np.bool_]]:
        end = np.where(early_end >= start, early_end, late_end)
        return end, (end >= start) & (end - start <= MAX_DURATION_MS)

    (end, fits), (other_end, other_fits) = ended(early), ended(late)
    is_late = other_fits & ~fits
    ambiguous = ((early < late) & fits & other_fits) | (early > late) | (early_end > late_end)
    return np.where(is_late, late, early), np.where(is_late, other_end, end), ambiguous


def _readings(wall: Times, zone: ZoneInfo) -> tuple[Times, Times]:
    """By the offset before a change of the clocks, and by the one after it. Elsewhere they are equal."""
    steps = pa.array(wall // _STEP_MS).dictionary_encode()
    offsets = np.array([_offsets(step, zone) for step in steps.dictionary.to_pylist()], np.int64)
    before, after = offsets.reshape(-1, 2).T
    return wall - before[steps.indices.to_numpy()], wall - after[steps.indices.to_numpy()]


@lru_cache(1 << 16)
def _offsets(step: int, zone: ZoneInfo) -> list[int]:
    wall = _EPOCH + step * _STEP_MS * _MS
    return [(zone.utcoffset(wall.replace(fold=fold)) or timedelta()) // _MS for fold in (0, 1)]
