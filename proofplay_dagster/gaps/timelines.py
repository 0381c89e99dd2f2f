"""Many screens' intervals at once, as frames of `screen` (a number), `start_ms` and `end_ms`."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proofplay_dagster.pipeline.parsing.lines import timeline

Numbers = NDArray[np.int64]


def overlaps(some: pd.DataFrame, others: pd.DataFrame) -> tuple[Numbers, Numbers, Numbers, Numbers]:
    """Where two sets of screens' times meet: the row of each, the start and the end.

    `others` must be disjoint, and in order of screen and time.
    """
    begin = edges(others, "end_ms").searchsorted(edges(some, "start_ms"), "right")
    counts = (edges(others, "start_ms").searchsorted(edges(some, "end_ms")) - begin).clip(0)
    rows, other_rows = spread(begin, counts)
    start = np.maximum(some["start_ms"].to_numpy()[rows], others["start_ms"].to_numpy()[other_rows])
    end = np.minimum(some["end_ms"].to_numpy()[rows], others["end_ms"].to_numpy()[other_rows])
    some_time = start < end
    return rows[some_time], other_rows[some_time], start[some_time], end[some_time]


def spread(firsts: Numbers, counts: Numbers) -> tuple[Numbers, Numbers]:
    """Each row's number as many times as its count, and beside it the numbers from its first on."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts - firsts)[rows]


def matches(keys: Numbers, sorted_keys: Numbers) -> tuple[Numbers, Numbers]:
    """Each pair of a row of `keys` and a row of `sorted_keys` with the same value."""
    firsts = sorted_keys.searchsorted(keys)
    return spread(firsts, sorted_keys.searchsorted(keys, "right") - firsts)


def edges(times: pd.DataFrame, column: str) -> Numbers:
    """The starts or the ends, as numbers that order by screen and then by time."""
    return timeline(times["screen"].to_numpy(), times[column].to_numpy())
