"""Each screen's opening hours and airtime by day and hour, and the occupancy that they add up to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from string import Template
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.pipeline.summaries.rollups import builds
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

TIMES = ("open", "paid", "house", "unbilled", "empty", "excess", "overlap", "outside_hours")
SUMS = (*(f"{name}_ms" for name in TIMES), "sold_ms", "plays")

_SCREEN_DAYS_AT_ONCE = 30_000
_MOST_HOURS = 27  # Of a day on which the clocks go back, with room to spare.
_FRESH = Template(SQL["fresh"]).substitute(slots=_MOST_HOURS, all_slots=5 * _MOST_HOURS)


@dataclass(frozen=True)
class Source:
    """A query for rows like those of `screen_days`, and the arguments to send with it."""

    sql: str
    arguments: dict[str, Any]


def sources(
    warehouse: Warehouse,
    period: Sequence[date],
    compared: Sequence[builds.RollupDay],
    version: int,
    among: frozenset[str] | None = None,
) -> Iterator[Source]:
    """Together, one row for each screen and day as the summaries stand, or at least for those `among` these.

    What still holds is read as kept, and the rest is worked out.
    """
    known = {rollup.day: rollup for rollup in compared if rollup.is_kept}
    alike = defaultdict(list)
    for rollup in (known[day] for day in period if day in known):
        alike[rollup.changed_screens].append(rollup)
    for changed, kept in alike.items():
        values = {"builds": builds.numbers(kept)}
        if not changed:
            yield Source(SQL["kept"], values)
            continue
        yield Source(SQL["kept_but"], {**values, "tables": {"changed": _ids(changed)}})
        wanted = changed if among is None else changed & among
        yield from _fresh(warehouse, [rollup.day for rollup in kept], version, wanted)
    yield from _fresh(warehouse, [day for day in period if day not in known], version, among)


def sums_of(source: str, keys: Sequence[str], hourly: bool, where: str = "true") -> str:
    """A query for the `SUMS` by `keys`: columns of the screen, `day` and, if `hourly`, the hour's `slot`.

    Time from the bound value `now_ms` on is not counted as open.
    """
    cells = Template(SQL["hours" if hourly else "days"]).substitute(rows=source, where=where)
    return Template(SQL["sums"]).substitute(keys=", ".join(keys), cells=cells)


def hours_of_cities(
    warehouse: Warehouse, ended: Sequence[builds.RollupDay], cities: Sequence[str]
) -> pa.Table:
    """The `SUMS` by `day` and `slot` of days that are current and over, in some cities or in all."""
    sql = Template(SQL["hours_of_cities"]).substitute(sums=", ".join(f"sum({n}) AS {n}" for n in SUMS))
    return warehouse.query(sql, builds=builds.numbers(ended), cities=list(cities))


def write(
    writer: Warehouse, old: Sequence[builds.RollupDay], new: Sequence[builds.RollupDay], version: int
) -> None:
    """Write the `new` builds of some days. The rows of screens that have not changed are copied."""
    period, numbers = [rollup.day for rollup in new], builds.numbers(new)
    for source in sources(writer, period, old, version):
        sql = Template(SQL["write"]).substitute(rows=source.sql)
        writer.execute(sql, new_days=period, new_builds=numbers, **source.arguments)
    hours = sums_of(SQL["kept"], ("day", "city", "slot"), hourly=True)
    writer.execute(
        Template(SQL["write_cities"]).substitute(sums=hours),
        new_days=period,
        new_builds=numbers,
        builds=numbers,
        now_ms=days.end_ms(period[-1], writer.zone),
    )


def _fresh(
    warehouse: Warehouse, period: list[date], version: int, among: frozenset[str] | None
) -> Iterator[Source]:
    """From the summaries, a few days at a time."""
    if not period or among == frozenset():
        return
    wanted = _ids(among or frozenset())

    openings = terms.openings(warehouse, period[0], period[-1], version)

    def of_day(day: date) -> pa.Table:
        times = openings.of_day(day)
        if among:
            times = times.filter(pc.field("screen_id").isin(wanted["screen_id"]))
        return times.append_column("day", pa.repeat(day, len(times)))

    at_once = max(_SCREEN_DAYS_AT_ONCE // max(len(among or openings.screen_ids.flatten()), 1), 1)
    for start in range(0, len(period), at_once):
        some = period[start : start + at_once]
        values = {
            "days": some,
            "starts_ms": [days.start_ms(day, warehouse.zone) for day in some],
            "ends_ms": [days.end_ms(day, warehouse.zone) for day in some],
            "version": version,
            "narrowed": bool(among),
        }
        tables = {"open_times": pa.concat_tables(map(of_day, some)), "wanted": wanted}
        yield Source(_FRESH, {**values, "tables": tables})


def _ids(screen_ids: frozenset[str]) -> pa.Table:
    return pa.table({"screen_id": pa.array(list(screen_ids), pa.string())})
