"""Which changes touch airings that have already been recorded."""

from collections.abc import Mapping
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.catalog.changes import JUDGING, PRICING, Change
from proofplay_dagster.catalog.entries import Problem, Refused
from proofplay_dagster.catalog.kinds import BOOKINGS, HOURS, Terms
from proofplay_dagster.catalog.opening import WEEKDAYS
from proofplay_dagster.catalog.phrases import listed, phrase
from proofplay_dagster.catalog.ranges import Days, meet
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_DAY = timedelta(days=1)
_ALWAYS = [(BEGINNING, FOREVER)]
_LISTED = 50


def first_open_day(effective: date | None, last_closed: date | None) -> date:
    """The earliest day that a change may touch. Refuses an effective day before it."""
    first = last_closed + _DAY if last_closed else BEGINNING
    if effective and not BEGINNING <= effective <= FOREVER:
        raise ProofplayError(f"--effective {effective} is outside the years 2000 to 2099.")
    if effective and effective < first:
        raise ProofplayError(
            phrase(
                "--effective %(day)s falls in a closed month, whose invoices never change. "
                "Give %(first)s or later, and correct a closed month with a credit. Nothing "
                "was changed.",
                day=effective,
                first=first,
            )
        )
    return first


def refuse_if_aired(warehouse: Warehouse, changes: list[Change], zones: Mapping[str, str]) -> None:
    """Refuse changes, given with no effective day, to terms that recorded airings depend on."""
    doubtful = [
        (change, _ids(change), reach)
        for change in changes
        if (reach := _reach(change, zones, warehouse.zone))
    ]
    if not doubtful:
        return
    order_ids, screen_ids = zip(*{ids for _, ids, _ in doubtful}, strict=True)
    aired = {
        (row["asked_order"], row["asked_screen"]): (row["since"], row["until"])
        for row in warehouse.rows(
            SQL["aired"],
            batch=warehouse.value(SQL["first_unsummarised_batch"]),
            zone=warehouse.zone.key,
            tables={"wanted": pa.table({"order_id": order_ids, "screen_id": screen_ids})},
        )
    }
    touching = [
        (change, aired[ids])
        for change, ids, reach in doubtful
        if ids in aired and any(meet(aired[ids], span) for span in reach)
    ]
    if touching:
        ending = phrase("Say from which day this applies with --effective DAY. Nothing was changed.")
        if more := touching[_LISTED:]:
            ending = phrase(
                "%(count)s more changes touch airings too. %(ending)s", count=f"{len(more):,}", ending=ending
            )
        raise Refused([Problem("", 0, _cause(change, span)) for change, span in touching[:_LISTED]], ending)


def _cause(change: Change, aired: Days) -> str:
    what: str = phrase("added") if change.action == "added" else phrase("removed")
    if change.action == "changed":
        what = listed(
            [
                phrase("%(term)s from %(old)s to %(new)s", term=term, old=repr(old), new=repr(new))
                for term, old, new in change.differences()
            ]
            or [""]
        )
    return phrase(
        "The %(entry)s (%(what)s) has airings from %(first)s to %(last)s.",
        entry=change.kind.label(change.key),
        what=what,
        first=aired[0],
        last=aired[1],
    )


def _ids(change: Change) -> tuple[str, str]:
    key = dict(zip(change.kind.key, change.key, strict=True))
    return key.get("order_id", ""), key.get("screen_id", "")


def _reach(change: Change, zones: Mapping[str, str], network: ZoneInfo) -> list[Days]:
    """The network days on which the change could alter an airing's verdict or price."""
    terms = change.terms() & (JUDGING | PRICING)
    if change.follows or not terms:
        return []
    if change.kind is BOOKINGS:
        return _differing(*(side["ranges"] if side else () for side in (change.before, change.after)))
    if change.kind is HOURS and change.key[1] not in WEEKDAYS:
        day, zone = date.fromisoformat(change.key[1]), ZoneInfo(zones[change.key[0]])
        edges = (days.start_ms(day, zone), days.end_ms(day + _DAY, zone) - 1)  # Hours can span midnight.
        first, last = (days.instant(ms, network).date() for ms in edges)
        return [(first, last)]
    if change.before and change.after:
        if terms <= {"starts_on", "ends_on"}:
            return _differing(
                _pair(change.before, "starts_on", "ends_on"), _pair(change.after, "starts_on", "ends_on")
            )
        if terms <= {"active_from", "active_until"}:
            local = _differing(
                *(_pair(side, "active_from", "active_until") for side in (change.before, change.after))
            )
            slack = _DAY * 2 * (change.after["timezone"] != network.key)
            return [(first - slack, last + slack) for first, last in local]
    return _ALWAYS


def _pair(terms: Terms, first: str, last: str) -> tuple[Days]:
    return ((terms[first], terms[last]),)


def _differing(old: tuple[Days, ...], new: tuple[Days, ...]) -> list[Days]:
    """The days that are in one set of disjoint ranges but not in the other."""
    edges = sorted(edge for first, last in old + new for edge in (first, last + _DAY))
    return [(first, end - _DAY) for first, end in zip(edges[::2], edges[1::2], strict=True) if first < end]
