"""Whether a month is safe to close: what is missing or unbilled, and an estimate of the money in each.

Estimates are at list price, before any cap, and are never billed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing as closed_after
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import chain, pairwise
from string import Template
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import closing, contracts, pricing
from proofplay_dagster.billing.drafts import Draft
from proofplay_dagster.billing.months import Month
from proofplay_dagster.broker.connect import open_reader
from proofplay_dagster.catalog import terms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.local import services
from proofplay_dagster.pipeline import verdicts
from proofplay_dagster.pipeline.checks import freshness
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.pipeline.summaries.rollups import order_days
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_UPLOAD_DELAY_MS = 30 * 60_000  # A healthy screen has sent all that is older.
_LEAST_SILENCE_MS = 15 * 60_000  # Of opening hours.
_LEAST_HEARD_MS = days.DAY_MS  # Of opening hours, to tell a pace from.
_NAMED = 5
_RATES = pa.schema(
    {"id": pa.string(), "per_play": pa.decimal128(38, 9), "per_impression": pa.decimal128(38, 9)}
)


@dataclass(frozen=True)
class Concern:
    kind: str  # `not_imported`, `not_summarized`, `silent`, `set_aside` or `unbilled`.
    reason: str
    count: int | None  # None if it cannot be told.
    unit: str
    at_stake: Decimal | None  # None if there is no price to go by.
    mostly: str = ""  # The screens or orders to look at first.


@dataclass(frozen=True)
class Readiness:
    obstacles: list[str]  # Why a close would be refused.
    concerns: list[Concern]

    @property
    def safe(self) -> bool:
        """Nothing is known to be missing, and no play waits for the catalogue."""
        return not self.obstacles and all(
            concern.kind == "unbilled" and not concern.reason.startswith("unknown")
            for concern in self.concerns
        )


@dataclass(frozen=True)
class Survey:
    """The part of a month's readiness that takes some reading."""

    per_line: Fraction | None  # What a line is worth on average.
    concerns: list[Concern]


def assess_readiness(warehouse: Warehouse, draft: Draft) -> Readiness:
    found = survey(warehouse, draft.month, draft.catalog_version)
    return judged(warehouse, draft, [*on_its_way(warehouse, draft.month, found.per_line), *found.concerns])


def judged(warehouse: Warehouse, draft: Draft, concerns: list[Concern]) -> Readiness:
    obstacles = (closing.obstacle(warehouse, draft.month), draft.question)
    return Readiness([cause for cause in obstacles if cause], concerns)


def on_its_way(warehouse: Warehouse, month: Month, per_line: Fraction | None) -> list[Concern]:
    """What is accepted, but not in the summaries yet."""
    return [*_not_imported(warehouse, per_line), *_not_summarized(warehouse, month, per_line)]


def survey(warehouse: Warehouse, month: Month, version: int) -> Survey:
    rates, period = _rates(warehouse, month, version), {"first": month.first_day, "last": month.last_day}
    by_day, values = order_days.source(warehouse, version, month.last_day)
    sql = Template(SQL["earned"]).substitute(days=by_day)
    earned = Fraction(warehouse.value(sql, tables=rates, **values, **period))
    per_line = (
        earned / airings if (airings := warehouse.value(SQL["all_airings"], **period)) and earned else None
    )

    times = _heard_and_silent(warehouse, month, version)
    silent = times[times["silent"] >= _LEAST_SILENCE_MS]
    tables = {**rates, "silent": pa.table({"screen_id": pa.array(silent.index, pa.string())})}
    by_verdict = defaultdict(list)
    for row in warehouse.rows(SQL["airings"], tables=tables, version=version, **period):
        by_verdict[row["verdict"]].append(row)
    concerns = [
        *_silent(silent, int(times["heard"].sum()), earned, by_verdict["billable"]),
        *_set_aside(warehouse, month, version, rates, per_line),
        *_unbilled(by_verdict),
    ]
    return Survey(per_line, concerns)


def _rates(warehouse: Warehouse, month: Month, version: int) -> dict[str, pa.Table]:
    rates = []
    for order_id, periods in contracts.load(warehouse, version).items():
        own = contracts.order_terms(periods, month.last_day)
        play, impression = pricing.units(own, 1, Decimal(0)), pricing.units(own, 0, Decimal(1))
        price = pricing.rounded(pricing.unit_price(own), 9)
        rates.append({"id": order_id, "per_play": play * price, "per_impression": impression * price})
    return {"rates": pa.Table.from_pylist(rates, _RATES)}


def _estimate(lines: Fraction | int | None, per_line: Fraction | None) -> Decimal | None:
    return None if lines is None or per_line is None else pricing.rounded(lines * per_line)


def _not_imported(warehouse: Warehouse, per_line: Fraction | None) -> Iterator[Concern]:
    past = warehouse.row(SQL["uploads"])
    try:
        with services.broker_url(warehouse.home) as url, closed_after(open_reader(url)) as reader:
            uploads = freshness.waiting(warehouse, reader).uploads + past["unfinished"]
            uploads += reader.troubles().dead_letters
    except ProofplayError as error:
        yield Concern("not_imported", "broker_unreachable", None, "uploads", None, str(error))
        return
    if uploads:
        lines = Fraction(uploads * past["lines"], past["finished"]) if past["finished"] else None
        yield Concern("not_imported", "", uploads, "uploads", _estimate(lines, per_line))


def _not_summarized(warehouse: Warehouse, month: Month, per_line: Fraction | None) -> Iterator[Concern]:
    if stale := [day for day in watermarks.stale_days(warehouse) if day <= month.last_day]:
        first_hour = days.start_ms(stale[0], warehouse.zone) // days.HOUR_MS
        lines = warehouse.value(
            SQL["not_summarized"], days=stale, first_hour=first_hour, zone=warehouse.zone.key
        )
        at_stake = _estimate(lines or None, per_line)  # With no new line, it is the catalogue that changed.
        yield Concern("not_summarized", "", len(stale), "days", at_stake, _some(map(str, stale)))


def _heard_and_silent(warehouse: Warehouse, month: Month, version: int) -> pd.DataFrame:
    """Each screen's milliseconds of opening hours in the month, before and after its last line."""
    zone, until = warehouse.zone, days.now_ms() - _UPLOAD_DELAY_MS
    last = min(month.last_day, days.instant(until - 1, zone).date())
    openings = terms.openings(warehouse, month.first_day, last, version)
    screen_ids = pd.Index(openings.screen_ids.flatten().to_pandas())
    heard = _last_heard(warehouse, screen_ids, month.first_day, last).reindex(screen_ids, fill_value=0)
    times, edges = np.zeros((len(screen_ids), 2), np.int64), openings.screen_ids.offsets.to_pylist()
    for (start, end), group in zip(pairwise(edges), openings.intervals, strict=True):
        hours = np.array(list(chain.from_iterable(group.values())), np.int64).reshape(-1, 2)
        opens, closes = hours.clip(max=until).T
        silent_from = heard.to_numpy()[start:end, None].clip(opens, closes)
        times[start:end] = np.stack([silent_from - opens, closes - silent_from]).sum(axis=2).T
    return pd.DataFrame(times, screen_ids, ["heard", "silent"]).groupby(level=0).sum()


def _last_heard(
    warehouse: Warehouse, screen_ids: "pd.Index[str]", first: date, last: date
) -> "pd.Series[int]":
    """Nearly every screen has been heard since the last day began, so only the others' month is read."""

    def between(first_hour: int, end_hour: int, wanted: Sequence[str]) -> "pd.Series[int]":
        found = warehouse.query(
            SQL["last_heard"],
            tables={"wanted": pa.table({"screen_id": pa.array(wanted, pa.string())})},
            narrowed=bool(wanted),
            first_hour=first_hour,
            end_hour=end_hour,
        )
        return pd.Series(found["until_ms"].to_numpy(), found["id"].to_pandas())

    first_hour, recent_hour = (
        days.start_ms(day, warehouse.zone) // days.HOUR_MS - 1 for day in (first, last)
    )
    heard = between(recent_hour, 2**32 - 1, [])
    others = screen_ids.difference(heard.index).tolist()
    return pd.concat([heard, between(first_hour, recent_hour, others)]) if others else heard


def _silent(
    silent: pd.DataFrame, heard_in_all: int, earned_in_all: Fraction, billable: list[dict[str, Any]]
) -> Iterator[Concern]:
    """A screen is taken to earn at its own pace or, if it has hardly been heard, at the network's."""
    earned = {row["id"]: Fraction(row["worth"]) for row in billable}
    usual = earned_in_all / heard_in_all if heard_in_all >= _LEAST_HEARD_MS else Fraction(0)
    stakes = {}
    for screen_id, heard_ms, silent_ms in silent.itertuples():
        pace = earned.get(screen_id, Fraction(0)) / heard_ms if heard_ms >= _LEAST_HEARD_MS else usual
        stakes[screen_id] = pricing.rounded(silent_ms * pace)
    if stakes:
        at_stake = sum(stakes.values(), pricing.NO_MONEY) if usual else None
        worst = sorted(stakes, key=lambda screen_id: -stakes[screen_id])
        yield Concern("silent", "", len(stakes), "screens", at_stake, _some(worst))


def _set_aside(
    warehouse: Warehouse, month: Month, version: int, rates: dict[str, pa.Table], per_line: Fraction | None
) -> Iterator[Concern]:
    start, end = days.start_ms(month.first_day, warehouse.zone), days.end_ms(month.last_day, warehouse.zone)
    for row in warehouse.rows(
        SQL["set_aside"], tables=rates, version=version, start_ms=start, end_ms=end, named=_NAMED + 1
    ):
        guessed = _estimate(row["unreadable"], per_line) if row["unreadable"] else pricing.NO_MONEY
        at_stake = None if guessed is None else guessed + pricing.rounded(Fraction(row["worth"]))
        yield Concern("set_aside", row["reason"], row["lines"], "lines", at_stake, _some(row["screens"]))


def _unbilled(by_verdict: dict[str, list[dict[str, Any]]]) -> Iterator[Concern]:
    for reason in verdicts.REASONS:
        if reason not in ("billable", "house") and (rows := by_verdict[reason]):
            worth = pricing.rounded(sum(Fraction(row["worth"]) for row in rows) + Fraction(0))
            at_stake = None if reason == "unknown_order" else worth
            plays = sum(row["airings"] for row in rows)
            yield Concern("unbilled", reason, plays, "plays", at_stake, _some(row["id"] for row in rows))


def _some(names: Iterable[str]) -> str:
    listed = [name for name in names if name]  # A broken row of a file has no screen.
    return ", ".join(listed[:_NAMED]) + " and others" * (len(listed) > _NAMED)
