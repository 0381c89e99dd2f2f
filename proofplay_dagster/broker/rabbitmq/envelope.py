"""An upload as an AMQP message."""

import uuid

from pika import BasicProperties, DeliveryMode

from proofplay_dagster.broker import envelope
from proofplay_dagster.broker.interface import Message, Upload
from proofplay_dagster.days import now_ms

SCREEN = "proofplay-screen"

_CAUSES = {"rejected": "poison"}  # RabbitMQ's other causes, such as `expired`, speak for themselves.


class Tally:
    """Lets the warehouse notice a purged queue, which has no offsets to skip.

    A message's id names a series, and says how many of that series were confirmed before it was sent. Those
    were ahead of it in the queue, so the warehouse must have at least that many more. A series lasts a day.
    """

    def __init__(self) -> None:
        self.began_ms, self.confirmed = now_ms(), 0
        self._series = uuid.uuid4().hex[:12]

    def message_id(self) -> str:
        return f"{self.began_ms}.{self._series}.{self.confirmed}.{uuid.uuid4().hex[:12]}"


def properties(upload: Upload, message_id: str) -> BasicProperties:
    return BasicProperties(
        delivery_mode=DeliveryMode.Persistent,
        message_id=message_id,
        headers={SCREEN: upload.screen_id, envelope.HEADER: envelope.header(upload).decode()},
    )


def message(given: BasicProperties, body: bytes) -> Message:
    """Never raises: a message that the endpoint did not write has no screen, and keeps its bytes."""
    headers = given.headers or {}
    key, facts = (headers.get(name) for name in (SCREEN, envelope.HEADER))
    upload = envelope.unpack(_encoded(key), _encoded(facts), body, now_ms())
    cause = str(headers.get("x-first-death-reason", ""))
    return Message(f"rabbitmq:{given.message_id or ''!s}", upload, _CAUSES.get(cause, cause))


def _encoded(value: object) -> bytes:
    return value.encode() if isinstance(value, str) else b""
