"""Making an order's shortfall good, with a credit or with free airtime, once for any screen's time."""

import getpass
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal

from player_agent.protocol import MAX_ID_CHARACTERS
from proofplay_dagster import days
from proofplay_dagster.billing import amendments, closes, credits, delivery
from proofplay_dagster.billing.months import Month
from proofplay_dagster.billing.pricing import NO_MONEY
from proofplay_dagster.catalog import terms as catalog
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps.make_goods import free_order, grants
from proofplay_dagster.gaps.make_goods.grants import Grant
from proofplay_dagster.gaps.make_goods.shortfall import Shortfall
from proofplay_dagster.warehouse.client import Warehouse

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
    amount = shortfall.value if amount is None else amount
    if not 0 < amount <= shortfall.value:
        raise ProofplayError(
            f"A credit for these gaps is above 0 and at most their value, {shortfall.value:,}. "
            "Nothing was granted. `proofplay invoice credit` enters any other."
        )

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
    terms = shortfall.terms

    def enter(writer: Warehouse, grant: Grant) -> Grant:
        rows = free_order.rows(writer, shortfall, grant.airtime, starts_on, ends_on, screens)
        amendments.add(writer, f"make-good {grant.number}", rows, author=grant.author)
        return grant

    with warehouse.exclusive_writer(closes.WRITER) as writer:
        suffix = f"-MG{grants.next_number(writer)}"
        order_id = order_id.strip() or terms.order_id[: MAX_ID_CHARACTERS - len(suffix)] + suffix
        if order_id in catalog.orders(writer, catalog.current_version(writer)):
            raise ProofplayError(f"The catalogue has an order {order_id!r} already. Nothing was granted.")
        if ends_on < days.today(writer.zone) and not delivery.span(writer, order_id):
            raise ProofplayError(
                f"{ends_on} is past, and nothing has aired as order {order_id!r}. Nothing was granted."
            )
        return _grant(writer, shortfall, note, author, enter, airtime=order_id)


def month_for(warehouse: Warehouse, shortfall: Shortfall) -> Month:
    """The month of the last gap, unless that is closed."""
    ledger = closes.ledger(warehouse)
    month = Month.containing(days.instant(int(shortfall.times["end_ms"].max()) - 1, warehouse.zone).date())
    return max(month, ledger[-1].month.next) if ledger else month


def check(shortfall: Shortfall) -> None:
    """Refuse a shortfall that leaves nothing to grant, or that lines in hand may change."""
    order_id, unit = shortfall.terms.order_id, shortfall.unit
    if shortfall.is_stalled:
        cause = "The gap map is behind the uploads. Run `proofplay sync` first."
    elif all(item.terms.contracted is None for item in shortfall.items):
        cause = f"{order_id} has no contracted quantity to fall short of."
    elif not shortfall.short:
        cause = f"{order_id} has delivered all the {unit} that it should have by now."
    elif all(item.short <= item.made_good for item in shortfall.items):
        cause = f"The {shortfall.short:,} {unit} that {order_id} is short have been made good already."
    elif not shortfall.explained:
        cause = f"None of the chosen gaps explains any {unit} of {order_id} that are not made good already."
    else:
        return
    raise ProofplayError(f"{cause} Nothing was granted.")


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
        raise ProofplayError(f"Give a reason of 1 to {MAX_NOTE} characters. Nothing was granted.")
    order_id = shortfall.terms.order_id
    with warehouse.exclusive_writer(closes.WRITER) as writer:
        if [grant.number for grant in grants.standing(writer, order_id)] != shortfall.earlier:
            raise ProofplayError(
                f"The make-goods of {order_id} have changed since they were shown. Nothing was granted."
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
