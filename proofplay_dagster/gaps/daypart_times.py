"""How much of some screens' time lies in each daypart, in each screen's own time zone."""

from collections.abc import Sequence
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proofplay_dagster import days
from proofplay_dagster.gaps.entries import EPOCH
from proofplay_dagster.gaps.timelines import Numbers, matches, overlaps
from proofplay_verify.opening import Daypart


class DaypartTimes:
    """Covers the days and usual days of some cells. A slot is one daypart in one time zone.

    The first of the dayparts is "always", and is never asked about.
    """

    def __init__(self, dayparts: Sequence[Daypart], cells: pd.DataFrame, network_zone: ZoneInfo) -> None:
        self._zone, self._zones = pd.factorize(cells["timezone"])
        numbers = np.union1d(cells["day"], cells["usual_day"]).tolist()
        bounds = [
            (days.start_ms(day, network_zone), days.end_ms(day, network_zone))
            for day in (EPOCH + timedelta(days=number) for number in numbers if number)
        ]
        times = [
            (place * len(self._zones) + zone, *interval)
            for place, daypart in enumerate(dayparts[1:], 1)
            for zone, name in enumerate(self._zones)
            for day in bounds
            for interval in daypart.intervals(ZoneInfo(name), *day)
        ]
        self._times = pd.DataFrame(times, columns=["screen", "start_ms", "end_ms"], dtype=np.int64)

    def slots(self, daypart: Numbers, cell: Numbers) -> Numbers:
        return daypart * len(self._zones) + self._zone[cell]

    def ms(self, slots: Numbers, times: pd.DataFrame, cell: Numbers) -> NDArray[np.float64]:
        """For each slot, how much of its cell's `times` it covers. Those are in order of `cell`."""
        rows, at = matches(cell, times["cell"].to_numpy())
        some, _, start, end = overlaps(
            times[["start_ms", "end_ms"]].take(at).assign(screen=slots[rows]), self._times
        )
        return np.bincount(rows[some], end - start, len(slots)).astype(float)
