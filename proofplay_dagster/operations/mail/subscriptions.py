"""Who has asked for the morning check or an order's weekly proof, and how far each has been served."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.operations import notifying
from proofplay_dagster.rows import Row
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.language import LANGUAGES
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

Mailing = Literal["morning_check", "weekly_proof"]

_WRITER = "subscriptions"


@dataclass(frozen=True)
class Subscription:
    mailing: Mailing
    order_id: str  # Empty for the morning check.
    address: str
    language: str
    author: str
    asked_at: datetime
    done_through: date | None  # The last day of its latest mail that did not fail.
    last_outcome: str  # A state of `mail_attempts`, or empty before the first.
    last_attempt: int


def subscribe(
    warehouse: Warehouse,
    mailing: Mailing,
    address: str,
    author: str,
    order_id: str = "",
    language: str = "pt",
) -> str:
    """Returns the address as it is kept. Asking again changes nothing, unless the language is another."""
    address = notifying.checked_address(address)
    notifying.mail_to(warehouse.home.settings, address)  # Promise no mail that cannot be sent.
    if language not in LANGUAGES:
        raise ProofplayError(phrase("The language must be pt or en."))
    if mailing == "morning_check":
        order_id = ""
    elif order_id not in terms.orders(warehouse, terms.current_version(warehouse)):
        raise ProofplayError(phrase("There is no order %(order)s in the catalogue.", order=repr(order_id)))
    with warehouse.exclusive_writer(_WRITER) as writer:
        if not any(
            (each.address, each.language) == (address, language) for each in active(writer, mailing, order_id)
        ):
            _enter(writer, mailing, order_id, address, language, author, is_active=True)
    return address


def unsubscribe(
    warehouse: Warehouse, mailing: Mailing, address: str, author: str, order_id: str = ""
) -> None:
    address = notifying.checked_address(address)
    with warehouse.exclusive_writer(_WRITER) as writer:
        languages = {each.address: each.language for each in active(writer, mailing, order_id)}
        if address not in languages:
            raise ProofplayError(phrase("%(address)s does not get this e-mail.", address=address))
        _enter(writer, mailing, order_id, address, languages[address], author, is_active=False)


def active(
    warehouse: Warehouse, mailing: Mailing | None = None, order_id: str | None = None
) -> list[Subscription]:
    return [
        Subscription(**row | {"asked_at": row["asked_at"].astimezone(warehouse.zone)})
        for row in warehouse.rows(SQL["active"], mailing=mailing, order_id=order_id)
    ]


def history(warehouse: Warehouse) -> list[Row]:
    """Who asked for or stopped which mail, and when. The newest comes first."""
    rows = warehouse.rows(SQL["history"])
    return [row | {"entered_at": row["entered_at"].astimezone(warehouse.zone)} for row in rows]


def record_attempt(warehouse: Warehouse, subscription: Subscription, last_day: date, state: str) -> None:
    """The caller must be the only sender."""
    names = {name: getattr(subscription, name) for name in ("mailing", "order_id", "address")}
    warehouse.execute(SQL["record_attempt"], **names, last_day=last_day, state=state, now_ms=days.now_ms())


def _enter(
    writer: Warehouse,
    mailing: Mailing,
    order_id: str,
    address: str,
    language: str,
    author: str,
    *,
    is_active: bool,
) -> None:
    writer.execute(
        SQL["enter"],
        mailing=mailing,
        order_id=order_id,
        address=address,
        language=language,
        author=author,
        is_active=is_active,
        now_ms=days.now_ms(),
    )
