"""Making an order's shortfall good, with a credit or with free airtime, once for any screen's time."""

import getpass
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal

from player_agent.protocol import MAX_ID_CHARACTERS
from proofplay_dagster import days
from proofplay_dagster.billing import amendments, closes, credits, delivery
from proofplay_dagster.catalog import terms as catalog
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps.make_goods import free_order, grants
from proofplay_dagster.gaps.make_goods.grants import Grant
from proofplay_dagster.gaps.make_goods.shortfall import Shortfall
from proofplay_dagster.translation.phrases import grouped, money, phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.months import Month
from proofplay_verify.pricing import NO_MONEY

MAX_NOTE = 500  # Characters.


def credit(
    warehouse: Warehouse,
    shortfall: Shortfall,
    note: str,
    amount: Decimal | None = None,
    month: Month | None = None,
    author: str | None = None,
) -> Grant:
    """Take the shortfall's value, or less, off the invoice of an open month, by default the last gap's."""
    check(shortfall)
    amount = worth(shortfall, amount)

    def enter(writer: Warehouse, grant: Grant) -> Grant:
        its_month = month or month_for(writer, shortfall)
        entry = credits.credit(writer, its_month, grant.order_id, amount, grant.reason, grant.author)
        return replace(grant, month=entry.month, credit_number=entry.number)

    return _grant(warehouse, shortfall, note, author, enter, amount=amount)


def airtime(
    warehouse: Warehouse,
    shortfall: Shortfall,
    note: str,
    starts_on: date,
    ends_on: date,
    order_id: str = "",
    screens: Sequence[str] = (),
    author: str | None = None,
) -> Grant:
    """Add an order at price 0 for the explained units, booked on `screens` or where the original was."""
    check(shortfall)

    def enter(writer: Warehouse, grant: Grant) -> Grant:
        rows = free_order.rows(writer, shortfall, grant.airtime, starts_on, ends_on, screens)
        amendments.add(writer, f"make-good {grant.number}", rows, author=grant.author)
        return grant

    with warehouse.exclusive_writer(closes.WRITER) as writer:
        order_id = free_order_id(writer, shortfall, ends_on, order_id)
        return _grant(writer, shortfall, note, author, enter, airtime=order_id)


def worth(shortfall: Shortfall, amount: Decimal | None) -> Decimal:
    """The amount to credit, which by default is the shortfall's value."""
    amount = shortfall.value if amount is None else amount
    if not 0 < amount <= shortfall.value:
        raise ProofplayError(
            phrase(
                "A credit for these gaps is above 0 and at most their value, %(value)s. Nothing was "
                "granted. `proofplay invoice credit` enters any other.",
                value=money(shortfall.value),
            )
        )
    return amount


def free_order_id(warehouse: Warehouse, shortfall: Shortfall, ends_on: date, order_id: str = "") -> str:
    """The id that the next order of free airtime would have. Refuses one that could not be granted."""
    suffix = f"-MG{grants.next_number(warehouse)}"
    order_id = order_id.strip() or shortfall.terms.order_id[: MAX_ID_CHARACTERS - len(suffix)] + suffix
    if order_id in catalog.orders(warehouse, catalog.current_version(warehouse)):
        raise ProofplayError(
            phrase(
                "The catalogue has an order %(order_id)s already. Nothing was granted.",
                order_id=repr(order_id),
            )
        )
    if ends_on < days.today(warehouse.zone) and not delivery.span(warehouse, order_id):
        raise ProofplayError(
            phrase(
                "%(ends_on)s is past, and nothing has aired as order %(order_id)s. Nothing was granted.",
                ends_on=ends_on,
                order_id=repr(order_id),
            )
        )
    return order_id


def month_for(warehouse: Warehouse, shortfall: Shortfall) -> Month:
    """The month of the last gap, unless that is closed."""
    ledger = closes.ledger(warehouse)
    month = Month.containing(days.instant(int(shortfall.times["end_ms"].max()) - 1, warehouse.zone).date())
    return max(month, ledger[-1].month.next) if ledger else month


def check(shortfall: Shortfall) -> None:
    """Refuse a shortfall that leaves nothing to grant, or that lines in hand may change."""
    order_id = shortfall.terms.order_id
    units = {"plays": phrase("plays"), "impressions": phrase("impressions")}
    unit = units.get(shortfall.unit, phrase("plays and impressions"))
    if shortfall.is_stalled:
        cause = phrase("The gap map is behind the uploads. Run `proofplay sync` first.")
    elif all(item.terms.contracted is None for item in shortfall.items):
        cause = phrase("%(order_id)s has no contracted quantity to fall short of.", order_id=order_id)
    elif not shortfall.short:
        cause = phrase(
            "%(order_id)s has delivered all the %(unit)s that it should have by now.",
            order_id=order_id,
            unit=unit,
        )
    elif all(item.short <= item.made_good for item in shortfall.items):
        cause = phrase(
            "The %(count)s %(unit)s that %(order_id)s is short have been made good already.",
            count=grouped(shortfall.short),
            unit=unit,
            order_id=order_id,
        )
    elif not shortfall.explained:
        cause = phrase(
            "None of the chosen gaps explains any %(unit)s of %(order_id)s that are not made good already.",
            unit=unit,
            order_id=order_id,
        )
    else:
        return
    raise ProofplayError(phrase("%(cause)s Nothing was granted.", cause=cause))


def _grant(
    warehouse: Warehouse,
    shortfall: Shortfall,
    note: str,
    author: str | None,
    enter: Callable[[Warehouse, Grant], Grant],
    amount: Decimal = NO_MONEY,
    airtime: str = "",
) -> Grant:
    if not 0 < len(note := note.strip()) <= MAX_NOTE:
        raise ProofplayError(
            phrase("Give a reason of 1 to %(most)s characters. Nothing was granted.", most=MAX_NOTE)
        )
    order_id = shortfall.terms.order_id
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        if [grant.number for grant in grants.standing(writer, order_id)] != shortfall.earlier:
            raise ProofplayError(
                phrase(
                    "The make-goods of %(order_id)s have changed since they were shown. Nothing was granted.",
                    order_id=order_id,
                )
            )
        number = grants.next_number(writer)
        reason = f"Make-good {number}, for about {shortfall.explained:,} {shortfall.unit} in gaps: {note}"
        grant = Grant(
            number,
            order_id,
            shortfall.explained,
            amount,
            airtime,
            reason,
            author or getpass.getuser(),
            days.now(writer.zone),
            shortfall.times,
            {item.terms.item: item.explained for item in shortfall.items if item.explained},
        )
        grants.record(writer, grant)
        return enter(writer, grant)  # A crash or a refusal here leaves a row that counts for nothing.
