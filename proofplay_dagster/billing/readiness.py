"""Whether a month is safe to close: what is missing or unbilled, and an estimate of the money in each.

Estimates are at list price, before any cap, and are never billed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing as closed_after
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import pandas as pd
import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import closing, invoices, pricing
from proofplay_dagster.billing.drafts import Draft
from proofplay_dagster.billing.months import Month
from proofplay_dagster.broker.connect import open_reader
from proofplay_dagster.catalog import terms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.local import services
from proofplay_dagster.pipeline import freshness, marks, verdicts
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_UPLOAD_DELAY_MS = 30 * 60_000  # A healthy screen has sent all that is older.
_LEAST_SILENCE_MS = 15 * 60_000  # Of opening hours.
_LEAST_HEARD_MS = days.DAY_MS  # Of opening hours, to tell a pace from.
_NAMED = 5
_FAULTS_OF_SCREENS = {"unknown_screen", "closed_hours", "overlap"}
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


def of(warehouse: Warehouse, draft: Draft) -> Readiness:
    month, version = draft.month, draft.catalog_version
    rates = _rates(warehouse, month, version)
    # The month's airings and their worth by verdict: for each screen, and again for each order.
    rows = warehouse.rows(
        SQL["airings"], tables=rates, version=version, first=month.first_day, last=month.last_day
    )
    by_screen, by_order = (
        [row for row in rows if row["of_screen"]],
        [row for row in rows if not row["of_screen"]],
    )
    earned = {row["id"]: Fraction(row["worth"]) for row in by_screen if row["verdict"] == "billable"}
    per_line = sum(earned.values(), Fraction(0)) / sum(row["airings"] for row in by_order) if earned else None
    concerns = [
        *_not_imported(warehouse, per_line),
        *_not_summarized(warehouse, month, per_line),
        *_silent(warehouse, month, version, earned),
        *_set_aside(warehouse, month, version, rates, per_line),
        *_unbilled(by_screen, by_order),
    ]
    return Readiness(
        [cause for cause in (closing.obstacle(warehouse, month), draft.question) if cause], concerns
    )


def _rates(warehouse: Warehouse, month: Month, version: int) -> dict[str, pa.Table]:
    rates = []
    for order_id, periods in terms.order_periods(warehouse, version).items():
        own = invoices.latest_terms(periods, month)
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
    except ProofplayError as error:
        yield Concern("not_imported", "broker_unreachable", None, "uploads", None, str(error))
        return
    if uploads:
        lines = Fraction(uploads * past["lines"], past["finished"]) if past["finished"] else None
        yield Concern("not_imported", "", uploads, "uploads", _estimate(lines, per_line))


def _not_summarized(warehouse: Warehouse, month: Month, per_line: Fraction | None) -> Iterator[Concern]:
    if stale := [day for day in marks.stale_days(warehouse) if day <= month.last_day]:
        first_hour = days.start_ms(stale[0], warehouse.zone) // days.HOUR_MS
        lines = warehouse.value(
            SQL["not_summarized"], days=stale, first_hour=first_hour, zone=warehouse.zone.key
        )
        at_stake = _estimate(lines or None, per_line)  # With no new line, it is the catalogue that changed.
        yield Concern("not_summarized", "", len(stale), "days", at_stake, _some(map(str, stale)))


def _silent(
    warehouse: Warehouse, month: Month, version: int, earned: dict[str, Fraction]
) -> Iterator[Concern]:
    """Screens with opening hours in the month after the last line that they have sent."""
    until = days.now_ms() - _UPLOAD_DELAY_MS
    passed = [
        d for d in days.between(month.first_day, month.last_day) if days.start_ms(d, warehouse.zone) < until
    ]
    if not passed:
        return
    first_hour = days.start_ms(month.first_day, warehouse.zone) // days.HOUR_MS - 1
    heard = warehouse.query(SQL["last_heard"], first_hour=first_hour).to_pandas().set_index("id")["until_ms"]
    hours = pa.concat_tables([terms.open_times(warehouse, day, version) for day in passed]).to_pandas()
    hours = hours.explode(["opens_ms", "closes_ms"], ignore_index=True).dropna()
    opens, closes = (hours[name].astype("int64").clip(upper=until) for name in ("opens_ms", "closes_ms"))
    silent_from = (
        heard.reindex(hours["screen_id"], fill_value=0).to_numpy().clip(opens.to_numpy(), closes.to_numpy())
    )
    times = pd.DataFrame({"heard": silent_from - opens, "silent": closes - silent_from})
    totals = times.groupby(hours["screen_id"]).sum()

    # A screen is taken to earn at its own pace or, if it has hardly been heard, at the network's.
    heard_in_all = int(totals["heard"].sum())
    usual = (
        sum(earned.values(), Fraction(0)) / heard_in_all if heard_in_all >= _LEAST_HEARD_MS else Fraction(0)
    )
    stakes = {}
    for screen_id, heard_ms, silent_ms in totals[totals["silent"] >= _LEAST_SILENCE_MS].itertuples():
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


def _unbilled(by_screen: list[dict[str, Any]], by_order: list[dict[str, Any]]) -> Iterator[Concern]:
    by_reason = defaultdict(list)
    for row in (*by_screen, *by_order):
        if row["of_screen"] == (row["verdict"] in _FAULTS_OF_SCREENS):
            by_reason[row["verdict"]].append(row)
    for reason in verdicts.REASONS:
        if reason not in ("billable", "house") and (rows := by_reason[reason]):
            worth = pricing.rounded(sum(Fraction(row["worth"]) for row in rows) + Fraction(0))
            at_stake = None if reason == "unknown_order" else worth
            plays = sum(row["airings"] for row in rows)
            yield Concern("unbilled", reason, plays, "plays", at_stake, _some(row["id"] for row in rows))


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:_NAMED]) + " and others" * (len(listed) > _NAMED)
