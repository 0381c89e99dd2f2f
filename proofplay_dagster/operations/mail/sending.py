"""Sending the mail that is due, once. The warehouse records what has gone, and Dagster's history does not."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import lru_cache

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.operations import notifying
from proofplay_dagster.operations.mail import morning_check, subscriptions, weekly_proof
from proofplay_dagster.operations.mail.subscriptions import Mailing, Subscription
from proofplay_dagster.operations.notifying import Notice
from proofplay_dagster.warehouse.client import Warehouse, WarehouseUnavailable

MAX_FAILURES_IN_A_ROW = 10  # The server is then taken to be down, and the rest waits for the next run.

_WRITER = "mail"
_DAY = timedelta(days=1)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DueMail:
    subscription: Subscription
    first: date
    last: date


@dataclass
class Outcome:
    states: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)


def due(warehouse: Warehouse, mailing: Mailing) -> list[DueMail]:
    """Today's morning checks, or the proofs of the weeks that have ended. The longest untried comes first."""
    today, mails = days.today(warehouse.zone), []
    for subscription in subscriptions.active(warehouse, mailing):
        if mailing == "morning_check":
            first = last = today
        else:
            first, last = _monday(subscription.asked_at.date()), _monday(today) - _DAY
        if (first := max(first, (subscription.done_through or date.min) + _DAY)) <= last:
            mails.append(DueMail(subscription, first, last))
    return sorted(mails, key=lambda mail: mail.subscription.last_attempt)


def send_due(warehouse: Warehouse, mailing: Mailing) -> Outcome:
    """One recipient's failure stops no other's mail, and stays due."""

    @lru_cache(8)
    def compose(order_id: str, first: date, last: date, language: str) -> Notice | None:
        if mailing == "morning_check":
            return morning_check.compose(warehouse, last, language)
        return weekly_proof.compose(warehouse, order_id, first, last, language)

    outcome, failures_in_a_row = Outcome(), 0
    with warehouse.exclusive_writer(_WRITER) as writer:
        mails = due(writer, mailing)
        if mails and mailing == "weekly_proof":
            weekly_proof.check_summarized(warehouse, mails[0].last)
        for mail in mails:
            to = mail.subscription
            if all(each.address != to.address for each in subscriptions.active(writer, mailing, to.order_id)):
                continue  # It was stopped during this run.
            try:
                state = _send(writer, mail, compose(to.order_id, mail.first, mail.last, to.language))
            except WarehouseUnavailable:
                raise
            except Exception as error:
                log.warning("A mail to %s failed.", to.address, exc_info=error)
                state = "failed"
                outcome.failures.append(f"{to.order_id or mailing} to {to.address}: {error}")
            subscriptions.record_attempt(writer, to, mail.last, state)
            outcome.states[state] += 1
            failures_in_a_row = failures_in_a_row + 1 if state == "failed" else 0
            if failures_in_a_row == MAX_FAILURES_IN_A_ROW:
                break
    return outcome


def _send(writer: Warehouse, mail: DueMail, notice: Notice | None) -> str:
    if notice is None:
        return "no_airings"
    channel = notifying.mail_to(writer.home.settings, mail.subscription.address)
    # A crash below this line leaves the state `sending`, and the mail is not sent again.
    subscriptions.record_attempt(writer, mail.subscription, mail.last, "sending")
    if refusal := channel.send(notice):
        raise ProofplayError(f"The mail server did not take it. {refusal}")
    return "sent"


def _monday(day: date) -> date:
    return day - day.weekday() * _DAY
