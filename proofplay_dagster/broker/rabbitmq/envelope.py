"""An upload as an AMQP message."""

import uuid

from pika import BasicProperties, DeliveryMode

from proofplay_dagster.broker import envelope
from proofplay_dagster.broker.interface import Message, Upload
from proofplay_dagster.days import now_ms

SCREEN = "proofplay-screen"

_CAUSES = {"rejected": "poison"}  # RabbitMQ's other causes, such as `expired`, speak for themselves.


def properties(upload: Upload) -> BasicProperties:
    return BasicProperties(
        delivery_mode=DeliveryMode.Persistent,
        message_id=uuid.uuid4().hex,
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
