"""Publishing to RabbitMQ. An upload counts as taken only if it is confirmed and was not returned."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from pika import BasicProperties
from pika.exceptions import AMQPError
from pika.spec import Basic

from proofplay_dagster.broker.interface import BrokerUnavailable, Upload
from proofplay_dagster.broker.publishing import CHECK_SECONDS, CONFIRM_SECONDS, Readiness, answer_to
from proofplay_dagster.broker.rabbitmq import envelope
from proofplay_dagster.broker.rabbitmq.address import Address
from proofplay_dagster.broker.rabbitmq.session import Session, cause_of
from proofplay_dagster.days import DAY_MS, now_ms

PAUSE_SECONDS = 2  # After a refusal. Only another upload can tell whether a full queue has room again.
REFUSAL_KEPT_MS = 120_000  # Several rounds of the alerts.

_LATE = "it did not confirm in time"

Settle = Callable[[str], None]  # Takes the cause of a failure, or nothing. May be called twice.


class RabbitPublisher:
    """After a failure it refuses uploads quickly, rather than queueing them, until a check passes."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._link: _Link | None = None
        self._readiness = Readiness("RabbitMQ", self._check)
        self._refused_at = float("-inf")
        self._tally = envelope.Tally()

    async def publish(self, upload: Upload) -> None:
        if self._readiness.trouble or not (self._link and self._link.is_open):
            await self.is_ready()
        if self._readiness.trouble or (link := self._link) is None:
            raise BrokerUnavailable(self._readiness.trouble)
        if now_ms() > self._tally.began_ms + DAY_MS:
            self._tally = envelope.Tally()
        tally = self._tally
        properties = envelope.properties(upload, tally.message_id())
        send = partial(link.send, self._address.queue, upload.body, properties)
        cause = await answer_to(send, CONFIRM_SECONDS, _LATE)
        if cause:
            trouble = f"{self._address} did not take an upload: {cause}."
            if not self._is_pausing():
                self._refused_at = time.monotonic()
                self._readiness.report(trouble)
                self._readiness.thread.submit(link.mend)
            raise BrokerUnavailable(trouble)
        tally.confirmed += 1

    async def is_ready(self) -> bool:
        return await self._readiness.is_ready()

    def close(self) -> None:
        self._readiness.thread.shutdown()
        self._hang_up()

    def _check(self) -> None:
        if self._is_pausing():
            self._readiness.trouble = (
                self._readiness.trouble or f"{self._address} has just refused an upload."
            )
            return
        try:
            if not (self._link and self._link.is_open):
                self._hang_up()
                self._link = _Link(self._address)
            cause = self._link.probe()
            self._readiness.report(f"{self._address} takes no uploads: {cause}." if cause else None)
            # A blocked connection is kept: RabbitMQ would not notice it close, and they would pile up.
            if cause and not self._link.blocked:
                self._hang_up()
        except BrokerUnavailable as error:
            self._readiness.report(str(error))

    def _is_pausing(self) -> bool:
        return time.monotonic() < self._refused_at + PAUSE_SECONDS

    def _hang_up(self) -> None:
        if link := self._link:
            self._link = None
            link.close()


class _Link:
    """One connection, and the messages on it that wait for their confirms."""

    def __init__(self, address: Address) -> None:
        self.blocked = ""  # Why RabbitMQ has stopped reading from it.
        self._waiting: dict[int, tuple[object, Settle]] = {}  # By number on the channel.
        self._settled_through = 0
        self._returned: set[object] = set()
        self._probes = f"{address.queue}.probe.{uuid.uuid4().hex}"
        session = self._session = Session(address, CHECK_SECONDS, self._on_close)
        self._channel = session.channel  # The one with confirms, should the session open another.
        try:
            with session.explaining():
                keeping_nothing = {"x-message-ttl": 0}
                session.channel.queue_declare(
                    self._probes, exclusive=True, arguments=keeping_nothing, timeout=CHECK_SECONDS
                )
                session.bind(self._probes)
                session.connection.add_on_connection_blocked_callback(self._on_blocked)
                session.connection.add_on_connection_unblocked_callback(self._on_unblocked)
                session.channel.add_on_return_callback(self._on_return)
                session.channel.confirm_delivery(self._on_confirm, timeout=CHECK_SECONDS)
        except BaseException:
            session.close()
            raise

    @property
    def is_open(self) -> bool:
        return self._channel.is_open

    def send(self, queue: str, body: bytes, properties: BasicProperties, settle: Settle) -> None:
        """Never waits: the connection's own thread publishes."""

        def remember(number: int) -> None:
            self._waiting[number] = (properties.message_id, settle)

        def publish() -> None:
            try:
                self._channel.basic_publish(
                    self._session.address.queue, queue, body, properties, mandatory=True, on_publish=remember
                )
            except AMQPError as error:
                settle(cause_of(error))

        if self.blocked:
            settle(self.blocked)
            return
        try:
            self._session.connection.add_callback_threadsafe(publish)
        except (AMQPError, OSError) as error:
            settle(cause_of(error))

    def probe(self) -> str:
        """Why an empty message is not confirmed, or nothing.

        RabbitMQ blocks a connection only once it has published, so it may still confirm the first.
        """
        return self._confirmed(self._probes) or self._confirmed(self._probes) or self.blocked

    def mend(self) -> None:
        """After a refusal: bind a queue that has come loose, and leave word for the alerts."""
        if not self.blocked:
            with suppress(BrokerUnavailable):  # The next check finds out why.
                self._session.declare()
                self._confirmed(self._session.address.refusals, expiration=str(REFUSAL_KEPT_MS))

    def close(self) -> None:
        self._session.close()
        self._fail_all("the connection was closed")

    def _confirmed(self, queue: str, expiration: str | None = None) -> str:
        answers = SimpleQueue[str]()
        self.send(
            queue, b"", BasicProperties(message_id=uuid.uuid4().hex, expiration=expiration), answers.put
        )
        try:
            return answers.get(timeout=CHECK_SECONDS)
        except Empty:
            return _LATE

    def _on_return(self, _channel: Any, _method: Any, properties: BasicProperties, _body: bytes) -> None:
        self._returned.add(properties.message_id)  # Its confirm follows, and looks like any other.

    def _on_confirm(self, frame: Any) -> None:
        last = frame.method.delivery_tag
        numbers = range(self._settled_through + 1 if frame.method.multiple else last, last + 1)
        if numbers.start == self._settled_through + 1:
            self._settled_through = last
        refusal = "" if isinstance(frame.method, Basic.Ack) else "the queue refused it, and may be full"
        for number in numbers:
            if waiting := self._waiting.pop(number, None):
                message_id, settle = waiting
                settle("no queue is bound for it" if message_id in self._returned else refusal)
                self._returned.discard(message_id)

    def _on_blocked(self, _connection: Any, frame: Any) -> None:
        self.blocked = f"it blocks publishers ({frame.method.reason})"
        self._fail_all(self.blocked)

    def _on_unblocked(self, *_: Any) -> None:
        self.blocked = ""

    def _on_close(self, _connection: Any, reason: BaseException) -> None:
        self._fail_all(cause_of(reason))

    def _fail_all(self, cause: str) -> None:
        """They may reach the queue all the same, and are then duplicates of what the players send again."""
        for _, settle in self._waiting.copy().values():
            settle(cause)
