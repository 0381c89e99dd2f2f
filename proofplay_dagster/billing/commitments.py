"""The airtime that orders still need, spread over the open time that they have booked."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from proofplay_dagster import days
from proofplay_dagster.billing import contracts, delivery
from proofplay_dagster.billing.contracts import Contract, ItemTerms
from proofplay_dagster.catalog.booked_time import BookedDay, BookedTime, Floats
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.phrases import moment, phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import progress

SQL = statements(__file__)

MAX_DAYS = 732  # Read at once. The rest of a longer flight is assumed to have as much open time a day.

_DAY = timedelta(days=1)
_MAX_PLACES_NAMED = 10
_FULL = 1.000001  # Of the open time, with room for rounding.

ItemKey = tuple[str, int]


@dataclass(frozen=True)
class Commitments:
    time: BookedTime
    items: Sequence[ItemTerms]
    play_rates: Floats  # Of each of the `items`: plays for each second of its booked open time.
    unplaced: list[ItemKey]  # They need plays, but have no open time left to get them in.

    def airtime(self, first: date, last: date) -> Iterator[BookedDay]:
        """The rates are shares of the open time: 1 is sold out."""
        lengths = np.array([terms.spot_ms / 1000 for terms in self.items])
        return self.time.spread(self.play_rates * lengths, first, last)


def spread_evenly(
    warehouse: Warehouse,
    version: int,
    items: Sequence[ItemTerms],
    count_units: Callable[[], Mapping[ItemKey, float]],
    since: date,
    period: tuple[date, date],
    places: Places = ANYWHERE,
) -> Commitments:
    """Spread each item's units over its booked open time from `since` on, so as to look at `period`.

    `items` has every period of those items' terms. Impressions become plays by the screens' usual audience.
    `count_units` is called while the booked time is being read.
    """
    flights = [(max(t.starts_on, t.first_day, since), min(t.ends_on, t.last_day)) for t in items]
    spare = timedelta(days=max(MAX_DAYS - (period[1] - period[0]).days, 0))
    first = max(min([period[0], *(start for start, _ in flights)]), period[0] - spare)
    last = min(max([period[1], *(end for _, end in flights)]), period[1] + spare)
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(BookedTime, warehouse, version, items, first, last, places)
        units = count_units()
    time = reading.result()

    room, days_seen, days_in_all = Counter[ItemKey](), Counter[ItemKey](), Counter[ItemKey]()
    for terms, (start, end), seconds, weighted in zip(items, flights, *time.item_seconds(), strict=True):
        key = terms.order_id, terms.item
        room[key] += weighted if terms.pricing == "cpm" else seconds
        days_seen[key] += max((min(end, last) - max(start, first)).days + 1, 0)
        days_in_all[key] += max((end - start).days + 1, 0)
    rates = {key: units[key] * days_seen[key] / days_in_all[key] / room[key] for key in +room}
    play_rates = np.array([rates.get((terms.order_id, terms.item), 0.0) for terms in items])
    return Commitments(
        time, items, play_rates, sorted(key for key in room.keys() - rates.keys() if units[key])
    )


def still_needed(
    warehouse: Warehouse,
    version: int,
    signed: Mapping[str, Contract],
    first: date,
    last: date,
    places: Places = ANYWHERE,
) -> Commitments:
    """What the `signed` items in flight on some of these days had left to deliver at the start of today."""
    today = days.today(warehouse.zone)
    orders = {
        order_id: contract
        for order_id, contract in signed.items()
        if any(progress.in_flight(terms, first, last) for terms in contract)
    }
    capped = {
        (order_id, item): periods
        for order_id, contract in orders.items()
        for item, periods in contracts.by_item(contract).items()
        if periods[-1].contracted and any(progress.in_flight(terms, first, last) for terms in periods)
    }

    def units_left() -> dict[ItemKey, float]:
        deliveries = delivery.in_runs(warehouse, version, today - _DAY, orders, lambda _: ())
        priced = delivery.price_all(orders, deliveries, today - _DAY)
        return {
            key: max(float((latest.contracted or 0) - progress.delivered(latest, priced[key[0]], today)), 0)
            for key, (*_, latest) in capped.items()
        }

    items = [terms for periods in capped.values() for terms in periods]
    return spread_evenly(warehouse, version, items, units_left, today, (first, last), places)


def oversold(warehouse: Warehouse, version: int) -> list[str]:
    """A sentence for each venue whose orders need more than its open time in some hour to come."""
    today = days.today(warehouse.zone)
    sold = warehouse.row(SQL["days_sold"], version=version, today=today)
    if not sold["items"]:
        return []
    first, last = sold["first"], min(sold["last"], sold["first"] + (MAX_DAYS - 1) * _DAY)
    needed = still_needed(warehouse, version, contracts.load(warehouse, version), first, last)
    peaks = _first_oversold_hours(needed, first, last, warehouse)
    screens = needed.time.screens[needed.time.screens["kind"].isin(peaks)]
    venues = screens.groupby(["venue", "city"])
    notes = []
    for (venue, city), rows in list(venues)[:_MAX_PLACES_NAMED] if len(screens) else ():
        (start_ms, share), screen_id = min(zip(rows["kind"].map(peaks), rows["screen_id"], strict=True))
        notes.append(
            phrase(
                "Oversold at %(place)s, on %(count)s of its screens. The first is %(screen)s, whose orders "
                "need %(percent)s%% of the hour from %(time)s.",
                place=", ".join(filter(None, (venue, city))) or screen_id,
                count=rows["screen_id"].nunique(),
                screen=screen_id,
                percent=int(np.ceil(share * 100 - 1e-6)),
                time=moment(days.instant(start_ms, warehouse.zone)),
            )
        )
    if (more := venues.ngroups - len(notes)) > 0:
        notes.append(phrase("%(count)s more venues are oversold too.", count=more))
    return list(notes)


def _first_oversold_hours(
    needed: Commitments, first: date, last: date, warehouse: Warehouse
) -> dict[int, tuple[int, float]]:
    """By kind of screen: the start of its first oversold hour, and the share of that hour that is needed."""
    peaks: dict[int, tuple[int, float]] = {}
    is_sound = np.ones(len(needed.time.group_of_kind), np.bool_)
    for booked in needed.airtime(first, last):
        kinds = np.flatnonzero(is_sound & (booked.rates.sum(axis=1) > _FULL))
        seconds = booked.seconds[needed.time.group_of_kind[kinds]]
        shares = np.einsum("kd,kdh->kh", booked.rates[kinds], seconds) / np.maximum(seconds[:, 0], 1)
        start_ms = days.start_ms(booked.day, warehouse.zone)
        for row in np.flatnonzero((shares > _FULL).any(axis=1)):
            hour = int((shares[row] > _FULL).argmax())
            peaks[int(kinds[row])] = start_ms + hour * days.HOUR_MS, float(shares[row, hour])
            is_sound[kinds[row]] = False
    return peaks
