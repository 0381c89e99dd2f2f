"""Being a queue's only reader.

A message that another reader holds is in no count, and may come back at any time. So a reader that must
know that it has seen everything first takes the lock, and then waits until no one else holds anything.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from pika.spec import RESOURCE_LOCKED

from proofplay_dagster.broker.interface import BrokerUnavailable, Message
from proofplay_dagster.broker.rabbitmq import envelope
from proofplay_dagster.broker.rabbitmq.session import Session

# The most that RabbitMQ may send before it is asked for more: 450 MB of the largest uploads.
PREFETCH = 500


class QueueInUse(BrokerUnavailable):
    """Another reader has the lock, or holds messages."""


class Unacked(NamedTuple):
    tag: int
    message: Message
    is_redelivered: bool


class LockedQueue:
    def __init__(self, session: Session, queue: str) -> None:
        self.session, self._queue = session, queue
        self.head: Unacked | None = None
        self.depth = 0  # When the lock was taken, with the head.

    def begin(self, seconds: float) -> None:
        began = time.monotonic()
        for is_done in (self._take_lock, self._is_unheld, self._has_counted):
            while not is_done():
                if (waited := time.monotonic() - began) > seconds:
                    raise QueueInUse(
                        f"Another reader of the queue {self._queue} in {self.session.address} has not let go "
                        f"in {seconds:.0f} seconds. `rabbitmqctl list_connections` shows who is connected."
                    )
                time.sleep(min(0.01 + waited / 4, 0.5))

    def get(self) -> Unacked | None:
        """The next message. Unlike a depth, this answer comes from the queue's quorum."""
        with self.session.explaining():
            got: tuple[Any, ...] = self.session.channel.basic_get(self._queue, timeout=self.session.seconds)
        return None if got[0] is None else _unacked(*got)

    def receive(self, count: int) -> Iterator[Unacked]:
        """The next `count` messages. Each `PREFETCH` of them is sent only when the last have been taken.

        A batch is far more messages than that, and none is acked before it is stored. So each run gets a
        consumer of its own, which is cancelled once it is full. Its messages stay with the channel.
        """
        session, arrivals = self.session, SimpleQueue[tuple[Any, ...]]()
        for left in range(count, 0, -PREFETCH):
            with session.explaining():
                session.channel.basic_qos(prefetch_count=min(left, PREFETCH), timeout=session.seconds)
                consumer = session.channel.basic_consume(
                    self._queue, lambda _, *got: arrivals.put(got), timeout=session.seconds
                )
                run = [self._next(arrivals) for _ in range(min(left, PREFETCH))]
                session.channel.basic_cancel(consumer, timeout=session.seconds)
            yield from (_unacked(*got) for got in run)

    def give_back(self) -> None:
        """Put all that is not acked back at the head of the queue."""
        with self.session.explaining():
            self.session.channel.basic_nack(0, multiple=True)

    def end(self) -> None:
        """Wait a moment for the queue to take in the acks, which a closing channel may drop."""
        deadline = time.monotonic() + 3
        with suppress(BrokerUnavailable):
            self.give_back()
            while not self._is_unheld() and time.monotonic() < deadline:
                time.sleep(0.005)

    def _take_lock(self) -> bool:
        """Try to take the lock. It is an empty, exclusive queue, which dies with its connection."""
        session, name = self.session, f"{self._queue}.turn"
        return not session.is_refused(
            RESOURCE_LOCKED,
            lambda: session.channel.queue_declare(name, exclusive=True, timeout=session.seconds),
        )

    def _is_unheld(self) -> bool:
        return not self.session.depth(self._queue)[1]

    def _has_counted(self) -> bool:
        """Holding the head makes us a consumer, so a queue that was too busy to answer shows by its 0."""
        self.head = self.head or self.get()
        ready, consumers = self.session.depth(self._queue)
        self.depth = ready + bool(self.head)
        return consumers == 1 if self.head else not (ready or consumers)

    def _next(self, arrivals: SimpleQueue[tuple[Any, ...]]) -> tuple[Any, ...]:
        for _ in range(round(self.session.seconds * 10)):
            try:
                return arrivals.get(timeout=0.1)
            except Empty:
                if self.session.channel.is_closed:
                    raise self.session.failure("the connection was lost") from None
        raise self.session.failure("it did not deliver all the messages that it had counted")


@contextmanager
def locking(session: Session, queue: str, seconds: float) -> Iterator[LockedQueue]:
    """Takes the lock within `seconds`. It is held until the session ends."""
    locked = LockedQueue(session, queue)
    locked.begin(seconds)
    try:
        yield locked
    finally:
        locked.end()


def _unacked(method: Any, properties: Any, body: bytes) -> Unacked:
    return Unacked(method.delivery_tag, envelope.message(properties, body), method.redelivered)
