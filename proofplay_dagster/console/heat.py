"""A heat map as the page draws it: runs of like cells, the worst screens first, and a row for each city."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proofplay_dagster import days
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.console import params
from proofplay_dagster.gaps import overview, reading
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.gaps.overview import STATES
from proofplay_dagster.warehouse.client import Warehouse

_FIRST_KIND = STATES.index(KINDS[0])
_CITIES = 8


@dataclass(frozen=True)
class Heat:
    heard_through: datetime | None
    is_stalled: bool
    starts: list[datetime]
    states: NDArray[np.uint8]
    period: range  # The cells that have begun, and are not before the network's first day.
    screens: pd.DataFrame  # With `row`, `gap_seconds`, `worst_cell` and a flag for each kind. Worst first.
    counts: dict[str, int]  # Screens with each kind.
    cities: list[dict[str, Any]]

    def rows(self, places: Iterable[int] | None = None) -> list[dict[Hashable, Any]]:
        """Some of the `screens`, or all."""
        return (self.screens if places is None else self.screens.iloc[list(places)]).to_dict("records")

    def matching(self, kind: str, text: str) -> list[int]:
        """The places in `screens` of those with a kind of gap and with some text, if either is given."""
        is_wanted = self.screens[kind].to_numpy() if kind else np.ones(len(self.screens), bool)
        if text:
            named = zip(
                *(self.screens[name].tolist() for name in ("screen_id", "venue", "city")), strict=True
            )
            is_wanted = is_wanted & np.array([params.has(text, names) for names in named], bool)
        return np.flatnonzero(is_wanted).tolist()

    def runs(self, row: int) -> Iterator[tuple[str, int, int]]:
        """Each state with its first cell and its length."""
        states = self.states[row]
        edges = [0, *(np.flatnonzero(states[1:] != states[:-1]) + 1).tolist(), len(states)]
        return ((STATES[states[start]], start, end - start) for start, end in pairwise(edges))

    def outside(self) -> list[tuple[int, int]]:
        """The first cell and the length of the time before the `period`, and of the time after it."""
        spans = [(0, self.period.start), (self.period.stop, len(self.starts) - self.period.stop)]
        return [(start, length) for start, length in spans if length]


def read(warehouse: Warehouse, first: date, last: date, places: Places, cell_ms: int, kind: str = "") -> Heat:
    return draw(warehouse, reading.read(warehouse, first, last, places), cell_ms, kind)


def draw(warehouse: Warehouse, gap_map: reading.GapMap, cell_ms: int, kind: str = "") -> Heat:
    """With a `kind`, such gaps are drawn over any other, and a screen's `worst_cell` is one of them."""
    heat_map = overview.heat_map(gap_map, warehouse.zone, cell_ms, on_top=kind)
    states, seconds = heat_map.states, heat_map.gap_seconds
    wanted = np.where(states == STATES.index(kind), seconds, 0) if kind else seconds
    screens = heat_map.screens.assign(
        row=range(len(states)),
        gap_seconds=seconds.sum(axis=1),
        worst_cell=wanted.shape[1] - 1 - wanted[:, ::-1].argmax(axis=1),  # The latest, of equals.
        **heat_map.has_kind,
    )
    cities = sorted(screens.groupby("city")["row"], key=lambda group: -len(group[1]))[:_CITIES]
    begun = bisect_right(heat_map.starts, days.now(warehouse.zone))
    too_early = bisect_left(heat_map.starts, warehouse.home.settings.first_day, key=datetime.date)
    return Heat(
        heat_map.heard_through,
        heat_map.is_stalled,
        heat_map.starts,
        states,
        range(min(too_early, begun), begun),
        screens.sort_values("gap_seconds", ascending=False, kind="stable"),
        {name: int(flags.sum()) for name, flags in heat_map.has_kind.items()},
        [_city(str(city), states[rows.to_numpy()]) for city, rows in cities],
    )


def _city(city: str, states: NDArray[np.uint8]) -> dict[str, Any]:
    """Each of its `cells` has a state, the count of screens with a gap, and the count of open screens.

    The state is the commonest kind of gap or, if there is no gap, the commonest state of the open screens.
    """
    cells = []
    for column in states.T:
        counts = np.bincount(column, minlength=len(STATES))
        gaps = int(counts[_FIRST_KIND:].sum())
        first = _FIRST_KIND if gaps else 1
        cells.append((STATES[first + int(counts[first:].argmax())], gaps, int(counts[1:].sum())))
    worst = max(gaps / max(opened, 1) for _, gaps, opened in cells)
    return {"city": city, "screens": len(states), "cells": cells, "worst": worst}
