"""Reading RabbitMQ. It keeps what has not been acked, so the warehouse needs no position."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import chain

from proofplay_dagster.broker.envelope import cost_bytes
from proofplay_dagster.broker.interface import (
    Backlog,
    BrokerHealth,
    BrokerUnavailable,
    Delivery,
    Lag,
    Position,
)
from proofplay_dagster.broker.rabbitmq.address import Address
from proofplay_dagster.broker.rabbitmq.lock import LockedQueue, QueueInUse, Unacked, locking
from proofplay_dagster.broker.rabbitmq.session import Session

PATIENCE_SECONDS = 15
# For another reader to let go. Longer than RabbitMQ takes to notice that one has died.
READING_WAIT_SECONDS = 90
LAG_WAIT_SECONDS = 5
_POISON_PASSED = 20  # On the way to the oldest upload.
_POSITION = Position("rabbitmq")

log = logging.getLogger(__name__)


class RabbitReader:
    def __init__(self, address: Address) -> None:
        self._address = address

    def retention_ms(self) -> None:
        return None

    def lag(self, after: Position | None) -> Lag:
        end = after or Position()
        with self._session() as session:
            try:
                with locking(session, self._address.queue, LAG_WAIT_SECONDS) as locked:
                    oldest_ms, is_exact = _oldest(locked)
                    return Lag(locked.depth, oldest_ms, end, is_exact)
            except QueueInUse:
                return Lag(session.depth(self._address.queue)[0] + 1, None, end, is_exact=False)

    def reading(self, after: Position) -> AbstractContextManager[Backlog]:
        return self._reading(self._address.queue)

    def reading_dead_letters(self) -> AbstractContextManager[Backlog]:
        return self._reading(self._address.dead_letters)

    def troubles(self) -> BrokerHealth:
        with self._session() as session:
            dead, holders = session.depth(self._address.dead_letters)
            return BrokerHealth(dead + holders, session.depth(self._address.refusals)[0] > 0)

    def close(self) -> None:
        """Each call has a connection of its own, so nothing is left open."""

    def _session(self) -> closing[Session]:
        return closing(Session(self._address, PATIENCE_SECONDS))

    @contextmanager
    def _reading(self, queue: str) -> Iterator[Backlog]:
        with self._session() as session, locking(session, queue, READING_WAIT_SECONDS) as locked:
            yield _Backlog(locked, rejects_poison=queue == self._address.queue)


class _Backlog:
    def __init__(self, locked: LockedQueue, rejects_poison: bool) -> None:
        self._session, self._rejects_poison = locked.session, rejects_poison
        self._waiting: Iterator[Unacked] = chain(
            [locked.head] if locked.head else [], locked.receive(locked.depth - 1)
        )

    def take(self, *, max_bytes: int, max_lines: int) -> Delivery | None:
        taken = []
        size = lines = receipt = 0
        for tag, message, _ in self._waiting:
            if self._rejects_poison and not message.upload.screen_id:
                with self._session.explaining():
                    self._session.channel.basic_reject(tag, requeue=False)  # To the dead letters.
                continue
            taken.append(message)
            size, lines, receipt = size + cost_bytes(message.upload), lines + message.upload.newlines, tag
            if size >= max_bytes or lines >= max_lines:
                break
        return Delivery(taken, [], _POSITION, receipt=receipt) if taken else None

    def confirm(self, delivery: Delivery) -> None:
        try:
            with self._session.explaining():
                self._session.channel.basic_ack(delivery.receipt, multiple=True)
        except BrokerUnavailable as error:
            log.warning("A batch that is stored will come again, as duplicates. %s", error)


def _oldest(locked: LockedQueue) -> tuple[int | None, bool]:
    """When the first upload in the queue was received, and whether that is sure to be the oldest.

    What is given back goes ahead of all that was never delivered, but behind what was given back before.
    So after a failed import, each look meets the next of its messages.
    """
    held = locked.head
    if held is None:
        return None, True
    if not held.message.upload.screen_id:
        for _ in range(_POISON_PASSED):
            if (held := locked.get()) and held.message.upload.screen_id:
                return held.message.upload.received_ms, False
        return None, False
    if not held.is_redelivered:
        return held.message.upload.received_ms, True
    locked.give_back()
    again = locked.get() or held
    return held.message.upload.received_ms, again.message == held.message
