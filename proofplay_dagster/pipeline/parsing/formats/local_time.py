"""Wall-clock times as instants. Both are milliseconds since 1970, one by the wall and one by UTC."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from player_agent.protocol import MAX_DURATION_MS
from proofplay_dagster.pipeline.parsing.scanning import YEARS

_WALL_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?", re.ASCII)
_EPOCH = datetime.fromisoformat("1970-01-01")
_MS = timedelta(milliseconds=1)
_STEP_MS = 900_000  # Clocks change only on the quarter hour.

Times = NDArray[np.int64]


def wall_ms(text: str) -> int:
    """Raises `ValueError` unless `text` is a local time with no offset."""
    if not _WALL_TIME.fullmatch(text) or (wall := datetime.fromisoformat(text)).year not in YEARS:
        raise ValueError(text)
    return (wall - _EPOCH) // _MS


def _map_runs(values: Times, function: Callable[[int], Any]) -> Times:
    """`function` of every value. They come in long runs, so it is called once for each distinct one."""
    runs = pc.run_end_encode(values)
    distinct = runs.values.dictionary_encode()
    results = np.array([function(value) for value in distinct.dictionary.to_pylist()], np.int64)
    return np.repeat(results[distinct.indices], np.diff(runs.run_ends, prepend=0), axis=0)


def instants(start: Times, end: Times, zone: ZoneInfo) -> tuple[Times, Times, NDArray[np.bool_]]:
    """Airings' starts and ends, and which are ambiguous: those are given their earlier reading.

    Where the clocks go back a time has two readings. If only one start gives the airing a possible
    length, that is its start. A time that the clocks skipped is ambiguous too.
    """
    (early, late), (early_end, late_end) = _readings(start, zone), _readings(end, zone)

    if (early == late).all() and (early_end == late_end).all():  # As on all but two days a year.
        return early, early_end, np.zeros(len(start), np.bool_)

    def ended(start: Times) -> tuple[Times, NDArray[np.bool_]]:
        end = np.where(early_end >= start, early_end, late_end)
        return end, (end >= start) & (end - start <= MAX_DURATION_MS)

    (end, fits), (other_end, other_fits) = ended(early), ended(late)
    is_late = other_fits & ~fits
    ambiguous = ((early < late) & fits & other_fits) | (early > late) | (early_end > late_end)
    return np.where(is_late, late, early), np.where(is_late, other_end, end), ambiguous


def _readings(wall: Times, zone: ZoneInfo) -> tuple[Times, Times]:
    """By the offset before a change of the clocks, and by the one after it. Elsewhere they are equal."""
    before, after = _map_runs(wall // _STEP_MS, lambda step: _offsets(step, zone)).reshape(-1, 2).T
    return wall - before, wall - after


@lru_cache(1 << 16)
def _offsets(step: int, zone: ZoneInfo) -> list[int]:
    wall = _EPOCH + step * _STEP_MS * _MS
    return [(zone.utcoffset(wall.replace(fold=fold)) or timedelta()) // _MS for fold in (0, 1)]
