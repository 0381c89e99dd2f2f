"""`plays` to the summaries of a day: `daily_delivery`, `order_windows` and `screen_windows`.

A verdict is a function of the lines up to a batch and of a catalogue version, and a day's mark names
both. So a refresh can tell what the summaries hold without reading them, and adds the difference.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from string import Template
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.pipeline import batches, marks, verdicts
from proofplay_dagster.pipeline.marks import Mark
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_LINES_AT_ONCE = 4_000_000  # Sorted in the engine's memory, to find overlaps.
_MAX_REFRESH_LINES = 40_000_000  # A refresh holds its differences in memory. Past this, recalculate.

_AS_ONE_PART = {
    "max_insert_block_size": 2**31,
    "min_insert_block_size_rows": 2**31,
    "min_insert_block_size_bytes": 0,
    "optimize_on_insert": 0,  # Merges add the rows up, and readers do meanwhile.
}


def _totals_of(airings: str) -> str:
    return Template(SQL["totals"]).substitute(judged=verdicts.judged(airings))


_NEW_TOTALS = _totals_of(SQL["new_airings"])
_CELL_TOTALS = _totals_of(
    Template(SQL["cell_airings"]).substitute(plays=verdicts.with_earlier_end(SQL["cell_plays"]))
)


@dataclass(frozen=True)
class Summarized:
    mark: Mark
    lines_judged: int
    in_full: bool


def refresh(warehouse: Warehouse, day: date, watch: Stopwatch) -> Summarized:
    """Bring a day up to the last loaded batch and the latest catalogue, reading only what changed."""
    with warehouse.writing(marks.writer(day)) as warehouse:
        old = marks.of(warehouse, day)
        new = Mark(day, old.edition, batches.progress(warehouse).loaded, terms.current_version(warehouse))
        if new == old:
            return Summarized(old, 0, in_full=False)
        judge = _Judge(warehouse, day, watch)
        with watch.timing("plan"):
            screens = marks.screens_to_rejudge(warehouse, [day], old.catalog_version, new.catalog_version)
            cells = judge.cells(SQL["changed_cells"], new, after=old.batch, tables={"rejudged": screens})
        again = cells.filter(pc.field("again"))
        new_lines = _sum(cells.filter(~pc.field("again"))["new_airings"])
        lines = new_lines + 2 * _sum(again["airings"]) - _sum(again["new_airings"])
        if lines > _MAX_REFRESH_LINES:
            return recalculate(warehouse, day, watch)

        # Nearly always, new lines overlap nothing, and the others' verdicts stay as they are.
        differences = [judge.totals(_NEW_TOTALS, new, again, after=old.batch)] if new_lines else []
        for some in _by_screens(again):
            differences.append(judge.totals(_CELL_TOTALS, new, some))
            if old.batch:
                differences.append(judge.totals(_CELL_TOTALS, old, some, sign=-1))
        with watch.timing("insert"):
            rows = pa.concat_tables([*differences, marks.rows([new])], promote_options="default")
            # One part appears whole or not at all, so the mark can never disagree with the sums.
            warehouse.insert("summaries", rows, _AS_ONE_PART)
        return Summarized(new, lines, in_full=False)


def recalculate(warehouse: Warehouse, day: date, watch: Stopwatch) -> Summarized:
    """Rebuild a day from its lines alone. Readers see the old edition until the new one is whole."""
    with warehouse.writing(marks.writer(day)) as warehouse:
        edition = warehouse.value(SQL["next_edition"], day=day)
        new = Mark(day, edition, batches.progress(warehouse).loaded, terms.current_version(warehouse))
        judge = _Judge(warehouse, day, watch)
        with watch.timing("plan"):
            cells = judge.cells(SQL["all_cells"], new)
        for some in _by_screens(cells):
            rows = judge.totals(_CELL_TOTALS, new, some)
            with watch.timing("insert"):
                warehouse.insert("summaries", rows, _AS_ONE_PART)
        warehouse.insert("summaries", marks.rows([new]))  # A crash above leaves an edition that nobody reads.
        for old in warehouse.rows(SQL["other_editions"], day=day, edition=edition):
            warehouse.execute(SQL["drop_partition"], **old)
        return Summarized(new, _sum(cells["airings"]), in_full=True)


class _Judge:
    """Runs the queries over one day's airings."""

    def __init__(self, warehouse: Warehouse, day: date, watch: Stopwatch) -> None:
        self._warehouse, self._watch = warehouse, watch
        self._terms = cache(partial(terms.for_day, warehouse, day))
        start, end = days.start_ms(day, warehouse.zone), days.end_ms(day, warehouse.zone)
        self._day: dict[str, Any] = {
            "day": day,
            "start_ms": start,
            "end_ms": end,
            "first_hour": start // days.HOUR_MS,
            "last_hour": (end - 1) // days.HOUR_MS,
        }

    def cells(self, sql: str, mark: Mark, **arguments: Any) -> pa.Table:
        """(screen, hour) cells in order of screen, with their `airings`."""
        return self._warehouse.query(sql, batch=mark.batch, **self._day, **arguments)

    def totals(self, sql: str, mark: Mark, cells: pa.Table, sign: int = 1, **values: Any) -> pa.Table:
        """Rows for `summaries`, as things stood at `mark`."""
        with self._watch.timing("terms"):
            tables = verdicts.tables(self._terms(mark.catalog_version))
        with self._watch.timing("judge"):
            return self._warehouse.query(
                sql,
                tables={**tables, "cells": cells.select(["hour", "screen_id"])},
                settings={"short_circuit_function_evaluation": "disable", "join_algorithm": "hash"},
                batch=mark.batch,
                edition=mark.edition,
                sign=sign,
                **self._day,
                **values,
            )


def _sum(values: pa.ChunkedArray) -> int:
    return int(pc.sum(values, min_count=0).as_py())


def _by_screens(cells: pa.Table) -> Iterator[pa.Table]:
    """The cells in runs of about `_LINES_AT_ONCE` lines."""
    runs = np.cumsum(cells["airings"].to_numpy()) // _LINES_AT_ONCE
    for run in np.unique(runs):
        yield cells.filter(runs == run)
