"""Whether a month is safe to close: what is missing or unbilled, and an estimate of the money in each.

Estimates are at list price, before any cap, and are never billed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from string import Template
from typing import Any

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import closing, contracts
from proofplay_dagster.billing.drafts import Draft
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import reading, stakes
from proofplay_dagster.local import services
from proofplay_dagster.pipeline import verdicts
from proofplay_dagster.pipeline.checks import findings, freshness, reconciliation
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.pipeline.summaries.rollups import order_days
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.phrases import listed, phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import pricing, progress
from proofplay_verify.months import Month

SQL = statements(__file__)

_LEAST_SILENCE_MS = 15 * 60_000  # Of opening hours.
_NAMED = 5
_UNBALANCED = "The books do not balance. `proofplay reconcile --quick` says what to do."
_RATES = pa.schema(
    {
        "id": pa.string(),
        "number": pa.uint64(),
        "per_play": pa.decimal128(38, 9),
        "per_impression": pa.decimal128(38, 9),
    }
)


@dataclass(frozen=True)
class Concern:
    kind: str  # `docs/finance/billing.md` lists the kinds.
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
    def is_balanced(self) -> bool:
        return _UNBALANCED not in self.obstacles

    @property
    def safe(self) -> bool:
        """Nothing is known to be missing, and no play waits for the catalogue."""
        return not self.obstacles and all(
            concern.kind in ("unbilled", "without_audience") and not concern.reason.startswith("unknown")
            for concern in self.concerns
        )


@dataclass(frozen=True)
class Survey:
    """The part of a month's readiness that is slow to work out, which the console keeps for a while."""

    per_line: Fraction | None  # What a line is worth on average.
    concerns: list[Concern]


def assess_readiness(warehouse: Warehouse, draft: Draft) -> Readiness:
    surveyed = survey(warehouse, draft.month, draft.catalog_version)
    waiting = on_its_way(warehouse, draft.month, surveyed.per_line)
    return judged(warehouse, draft, [*waiting, *surveyed.concerns])


def judged(warehouse: Warehouse, draft: Draft, concerns: list[Concern]) -> Readiness:
    """The concerns, with whatever would make a close refuse the month now."""
    obstacles = [closing.obstacle(warehouse, draft.month), draft.question]
    if findings.standing(warehouse, reconciliation.CHECKS):
        obstacles.append(_UNBALANCED)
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

    by_verdict = defaultdict(list)
    for row in warehouse.rows(SQL["airings"], tables=rates, **period):
        by_verdict[row["verdict"]].append(row)
    concerns = [
        *_silent(warehouse, month),
        *_set_aside(warehouse, month, version, rates, per_line),
        *_unbilled(by_verdict),
    ]
    if rows := by_verdict["billable"]:
        concerns.append(_concern_about(rows, "without_audience", ""))
    return Survey(per_line, concerns)


def _rates(warehouse: Warehouse, month: Month, version: int) -> dict[str, pa.Table]:
    """Each item's price at the month's end. Item 0, for an airing that no item took, is the order's first."""
    rates = []
    for order_id, contract in contracts.load(warehouse, version).items():
        items = contracts.by_item(contract)
        for number, periods in {0: items[min(items)], **items}.items():
            terms = progress.terms_by(periods, month.last_day)
            price = pricing.rounded(pricing.unit_price(terms), 9)
            play, impression = pricing.units(terms, 1, Decimal(0)), pricing.units(terms, 0, Decimal(1))
            rates.append(
                {
                    "id": order_id,
                    "number": number,
                    "per_play": play * price,
                    "per_impression": impression * price,
                }
            )
    return {"rates": pa.Table.from_pylist(rates, _RATES)}


def _estimate(lines: Fraction | int | None, per_line: Fraction | None) -> Decimal | None:
    return None if lines is None or per_line is None else pricing.rounded(lines * per_line)


def _not_imported(warehouse: Warehouse, per_line: Fraction | None) -> Iterator[Concern]:
    past = warehouse.row(SQL["uploads"])
    try:
        with services.broker_reader(warehouse.home) as reader:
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
        yield Concern(
            "not_summarized",
            "",
            len(stale),
            "days",
            at_stake,
            _some(phrase("%(day)s", day=day) for day in stale),
        )


def _silent(warehouse: Warehouse, month: Month) -> Iterator[Concern]:
    """The gap map's silences in the month, at its estimate, and the screens whose time it has not mapped."""
    gap_map = reading.read(warehouse, month.first_day, month.last_day)
    if unmapped := gap_map.gaps.loc[gap_map.stalls, "screen"].nunique():
        yield Concern("not_mapped", "", unmapped, "screens", None)
    if not (gaps := gap_map.silences(_LEAST_SILENCE_MS)).empty:
        at_stake = stakes.totals(warehouse, gap_map, gap_map.pieces_of(gaps))
        cents = at_stake["cents"].reindex(gaps.index, fill_value=0).groupby(gaps["screen"]).sum()
        worst = gap_map.screens["screen_id"][cents.sort_values(ascending=False, kind="stable").index]
        money = None if at_stake.empty else stakes.money(cents.sum())
        yield Concern("silent", "", len(cents), "screens", money, _some(worst))


def _set_aside(
    warehouse: Warehouse, month: Month, version: int, rates: dict[str, pa.Table], per_line: Fraction | None
) -> Iterator[Concern]:
    bounds = days.bounds(month.first_day, month.last_day, warehouse.zone)
    for row in warehouse.rows(SQL["set_aside"], tables=rates, version=version, named=_NAMED + 1, **bounds):
        guessed = _estimate(row["unreadable"], per_line) if row["unreadable"] else pricing.NO_MONEY
        at_stake = None if guessed is None else guessed + pricing.rounded(Fraction(row["worth"]))
        yield Concern("set_aside", row["reason"], row["lines"], "lines", at_stake, _some(row["screens"]))


def _unbilled(by_verdict: dict[str, list[dict[str, Any]]]) -> Iterator[Concern]:
    for reason in verdicts.REASONS:
        if reason not in ("billable", "house", "voided") and (rows := by_verdict[reason]):
            yield _concern_about(rows, "unbilled", reason)


def _concern_about(rows: list[dict[str, Any]], kind: str, reason: str) -> Concern:
    worth = pricing.rounded(sum((Fraction(row["worth"]) for row in rows), Fraction(0)))
    at_stake = None if reason == "unknown_order" else worth
    plays = sum(row["airings"] for row in rows)
    return Concern(kind, reason, plays, "plays", at_stake, _some(row["id"] for row in rows))


def _some(names: Iterable[str]) -> str:
    named = [name for name in names if name]  # A broken row of a file has no screen.
    first = listed(named[:_NAMED]) if named else ""
    return phrase("%(names)s and others", names=first) if named[_NAMED:] else first
