"""One connection to RabbitMQ, and the exchange and queues that it needs there."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pika
from pika.adapters.thread_safe_connection import Channel, Connection
from pika.adapters.utils.connection_workflow import (
    AMQPConnectionWorkflowFailed,
    AMQPConnectorException,
    AMQPConnectorPhaseErrorBase,
)
from pika.exceptions import (
    AMQPError,
    AuthenticationError,
    ChannelClosedByBroker,
    ConnectionOpenAborted,
    ProbableAccessDeniedError,
    ProbableAuthenticationError,
)
from pika.spec import NOT_FOUND

from proofplay_dagster.broker.interface import BrokerUnavailable
from proofplay_dagster.broker.rabbitmq.address import Address

HEARTBEAT_SECONDS = 15  # A reader whose machine dies gives its messages back within three of these.
# Killed just after making a quorum queue, RabbitMQ may come back without it, and without what it confirmed.
NEW_QUEUE_SECONDS = 1.5

_QUORUM = {
    "x-queue-type": "quorum",
    # Out of any fault's reach. With none, RabbitMQ 4 gives up after 20 deliveries, and RabbitMQ 3 puts a
    # message that is given back behind newer ones.
    "x-delivery-limit": 2**31 - 1,
    "x-overflow": "reject-publish",  # Under an operator's length limit, the default drops the oldest.
}

logging.getLogger("pika").setLevel(logging.CRITICAL)  # Failures reach the caller as one sentence.


class Session:
    """Its calls may come from any thread. Heartbeats go on however long the warehouse takes."""

    def __init__(self, address: Address, seconds: float, on_close: Callable[..., None] | None = None) -> None:
        self.address, self.seconds = address, seconds
        parameters = pika.ConnectionParameters(
            address.host,
            address.port,
            address.virtual_host,
            pika.PlainCredentials(address.user, address.password),
            heartbeat=HEARTBEAT_SECONDS,
            ssl_options=pika.SSLOptions(address.tls, address.host) if address.tls else None,
            socket_timeout=seconds,
            stack_timeout=seconds,
            client_properties={"connection_name": "proofplay"},
            # Any that RabbitMQ can hold: one that cannot be received would block the queue for good.
            max_inbound_message_body_size=512 * 1024 * 1024,
        )
        with self.explaining():
            self.connection = Connection(parameters, on_close_callback=on_close, timeout=seconds + 1)
        try:
            self._open_channel()
            self.declare()
        except BaseException:
            self.close()
            raise

    def declare(self) -> None:
        """Make whatever is missing. Fails if a queue of the same name has other arguments."""
        address = self.address
        dead_lettering = {
            "x-dead-letter-exchange": address.queue,
            "x-dead-letter-routing-key": address.dead_letters,
            "x-dead-letter-strategy": "at-least-once",  # The default may drop a message on the way.
        }
        queues = {address.dead_letters: {}, address.refusals: {}, address.queue: dead_lettering}
        with self.explaining():
            for queue, more in queues.items():
                self.channel.queue_declare(
                    queue, durable=True, arguments=_QUORUM | more, timeout=self.seconds
                )
            # The exchange comes last, so that no upload reaches a queue that a crash could still undo.
            if self.is_refused(NOT_FOUND, lambda: self._declare_exchange(passive=True)):
                time.sleep(NEW_QUEUE_SECONDS)
            self._declare_exchange(passive=False)
            for queue in queues:
                self.bind(queue)

    def bind(self, queue: str) -> None:
        """Its name is its routing key."""
        self.channel.queue_bind(queue, self.address.queue, queue, timeout=self.seconds)

    def is_refused(self, code: int, request: Callable[[], object]) -> bool:
        """Whether RabbitMQ answers with `code`. That closes the channel, so the session opens another."""
        with self.explaining():
            try:
                request()
            except ChannelClosedByBroker as refusal:
                if refusal.reply_code != code:
                    raise
                self._open_channel()
                return True
        return False

    def depth(self, queue: str) -> tuple[int, int]:
        """The messages that are ready, and the consumers, of which each stays until it holds none.

        A queue that is too busy to answer is reported as (0, 0).
        """
        with self.explaining():
            counts = self.channel.queue_declare(queue, passive=True, timeout=self.seconds).method
        return counts.message_count or 0, counts.consumer_count or 0

    def close(self) -> None:
        """Whatever has not been acked goes back to the head of its queue."""
        self.connection.abort(timeout=1)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn the client's failures into a `BrokerUnavailable` that names the broker and the cause."""
        try:
            yield
        except (AMQPError, OSError, AMQPConnectorException) as error:
            raise self.failure(cause_of(error)) from error

    def failure(self, cause: str) -> BrokerUnavailable:
        return BrokerUnavailable(f"{self.address} cannot serve the queue {self.address.queue}: {cause}.")

    def _open_channel(self) -> None:
        with self.explaining():
            self.channel = self.connection.channel(self.seconds)
        _forgive_deep_headers(self.channel)

    def _declare_exchange(self, passive: bool) -> None:
        self.channel.exchange_declare(self.address.queue, passive=passive, durable=True, timeout=self.seconds)


def cause_of(error: BaseException) -> str:
    # The client wraps a failure to connect three deep, and each layer repeats the address.
    if error.args and isinstance(error.args[0], AMQPConnectorException):
        return cause_of(error.args[0])
    if isinstance(error, AMQPConnectionWorkflowFailed):
        return cause_of(error.exceptions[-1])
    if isinstance(error, AMQPConnectorPhaseErrorBase):
        return cause_of(error.exception)
    if isinstance(error, ConnectionRefusedError):
        return "it refused the connection. Check that it is running, and its port"
    if isinstance(error, AuthenticationError | ProbableAuthenticationError):
        return "it refused the user name or password"
    if isinstance(error, ProbableAccessDeniedError):
        return "it has no such virtual host, or the user may not use it"
    if isinstance(error, TimeoutError | ConnectionOpenAborted):
        return "it did not answer in time"
    return str(getattr(error, "reply_text", None) or str(error) or repr(error))


def _forgive_deep_headers(channel: Channel) -> None:
    """Take a message whose headers nest too deep as one with none, which makes it ordinary poison.

    The client would hang up on meeting it at the queue's head, and would drop it from the dead letters.
    """
    inner: Any = channel._channel
    handle = inner._handle_content_frame

    def forgiving(frame: Any) -> None:
        frame.decode_error = None
        handle(frame)

    inner._handle_content_frame = forgiving
