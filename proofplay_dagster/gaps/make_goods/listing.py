"""The make-goods that stand, and what late lines have done to their gaps since."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from proofplay_dagster import days
from proofplay_dagster.billing import credits
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.gaps import reading
from proofplay_dagster.gaps.make_goods import grants
from proofplay_dagster.gaps.make_goods.grants import Grant
from proofplay_dagster.gaps.timelines import overlaps
from proofplay_dagster.rows import Row
from proofplay_dagster.translation.phrases import money, phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.months import Month


@dataclass(frozen=True)
class MakeGood:
    grant: Grant
    gap_time: timedelta  # The open time that it was granted for.
    filled_time: timedelta  # Of that, what is no gap any more.

    @property
    def filled_percent(self) -> float:
        return 100 * (self.filled_time / self.gap_time)

    @property
    def unfilled_units(self) -> dict[int, int]:
        """Each item's granted units, less the share that late lines have delivered after all."""
        unfilled = 1 - self.filled_time / self.gap_time
        return {item: round(units * unfilled) for item, units in self.grant.item_units.items()}

    def row(self) -> Row:
        grant = self.grant
        return {
            "number": grant.number,
            "order_id": grant.order_id,
            "form": "airtime" if grant.airtime else "credit",
            "units": grant.units,
            "amount": grant.amount,
            "month": grant.month,
            "credit_number": grant.credit_number,
            "airtime_order": grant.airtime,
            "screens": grant.times["screen_id"].nunique(),
            "gap_seconds": round(self.gap_time.total_seconds()),
            "filled_seconds": round(self.filled_time.total_seconds()),
            "reason": grant.reason,
            "author": grant.author,
            "granted_at": grant.granted_at,
        }

    def notes(self) -> list[str]:
        grant = self.grant
        if grant.airtime:
            what = phrase("the free order %(order)s", order=grant.airtime)
        else:
            what = phrase(
                "a credit of %(amount)s in %(month)s", amount=money(grant.amount), month=grant.month
            )
        values = {"order": grant.order_id, "what": what, "reason": grant.reason.rstrip(".")}
        notes: list[str] = [phrase("%(order)s was granted %(what)s. %(reason)s.", **values)]
        if self.filled_time:
            notes.append(
                phrase(
                    "Late lines have since filled %(percent)s%% of the gaps of make-good %(number)s. "
                    "Their plays are billed like any others, and it stands.",
                    percent=round(self.filled_percent, 1),
                    number=grant.number,
                )
            )
        return notes


def make_goods(warehouse: Warehouse, order_id: str = "") -> list[MakeGood]:
    """Of one order, or of all."""
    return [as_it_stands(warehouse, grant) for grant in grants.standing(warehouse, order_id)]


def on_invoices(warehouse: Warehouse, month: Month, order_ids: Collection[str]) -> list[MakeGood]:
    """Those that some orders' invoices for a month show: its credits, and any free airtime."""
    reasons = {credit.reason for entries in credits.of_month(warehouse, month).values() for credit in entries}
    return [
        as_it_stands(warehouse, grant)
        for grant in grants.standing(warehouse)
        if (grant.airtime or grant.reason in reasons)
        and (grant.order_id in order_ids or grant.airtime in order_ids)
    ]


def as_it_stands(warehouse: Warehouse, grant: Grant) -> MakeGood:
    times, screens = grant.times, tuple(grant.times["screen_id"].unique())
    first, last = (
        days.instant(int(ms), warehouse.zone).date()
        for ms in (times["start_ms"].min(), times["end_ms"].max() - 1)
    )
    gap_map = reading.read(
        warehouse, first, last, Places(screens if len(screens) <= reading.MAX_NAMED_SCREENS else ())
    )
    granted = gap_map.placed(times)
    # Against the hours as they are now: a screen that has been closed since has had no late lines.
    open_ms, gap_ms = (
        int((end - start).sum())
        for *_, start, end in (overlaps(granted, gap_map.opening), overlaps(granted, gap_map.pieces))
    )
    granted_ms = int((times["end_ms"] - times["start_ms"]).sum())
    return MakeGood(grant, timedelta(milliseconds=granted_ms), timedelta(milliseconds=open_ms - gap_ms))
