"""A heat map as the page draws it: runs of like cells, the worst screens first, and a row for each city."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proofplay_dagster.catalog.places import Places
from proofplay_dagster.console import params
from proofplay_dagster.gaps import overview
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
    screens: pd.DataFrame  # With `row`, `gap_seconds` and a flag for each kind. Worst first.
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


def read(warehouse: Warehouse, first: date, last: date, places: Places, cell_ms: int) -> Heat:
    found = overview.heat_map(warehouse, first, last, places, cell_ms)
    has = {kind: (found.states == STATES.index(kind)).any(axis=1) for kind in KINDS}
    screens = found.screens.assign(
        row=range(len(found.screens)), gap_seconds=found.gap_seconds.sum(axis=1), **has
    )
    cities = sorted(screens.groupby("city")["row"], key=lambda group: -len(group[1]))[:_CITIES]
    return Heat(
        found.heard_through,
        found.is_stalled,
        found.starts,
        found.states,
        screens.sort_values("gap_seconds", ascending=False, kind="stable"),
        {kind: int(rows.sum()) for kind, rows in has.items()},
        [_city(str(city), found.states[rows.to_numpy()]) for city, rows in cities],
    )


def _city(city: str, states: NDArray[np.uint8]) -> dict[str, Any]:
    """Each of its `cells` has the commonest kind of gap, the screens with any, and those that are open."""
    cells = []
    for column in states.T:
        counts = np.bincount(column, minlength=len(STATES))
        gaps, opened = counts[_FIRST_KIND:], int(counts[1:].sum())
        cells.append((KINDS[int(gaps.argmax())], int(gaps.sum()), opened))
    worst = max(gaps / max(opened, 1) for _, gaps, opened in cells)
    return {"city": city, "screens": len(states), "cells": cells, "worst": worst}
