"""Whether the broker takes uploads, and would keep them."""

import asyncio
from collections.abc import Iterator
from contextlib import closing

from proofplay_dagster.broker.connect import open_publisher
from proofplay_dagster.broker.interface import BrokerUnavailable
from proofplay_dagster.broker.kafka.topic import Address, Topic
from proofplay_dagster.operations.doctor.findings import Finding

ANSWER_SECONDS = 5.0

_ADVISED = {
    "flush.messages": ("1", "a power cut can take back a confirmed upload"),
    "message.timestamp.type": ("LogAppendTime", "an endpoint's wrong clock can make uploads expire early"),
}


def check(url: str) -> Iterator[Finding]:
    if url.lower().startswith("amqp"):
        yield _queue(url)
    else:
        yield from _topic(Address.parse(url))


def _topic(address: Address) -> Iterator[Finding]:
    topic = Topic(address, ANSWER_SECONDS)
    contents = topic.contents()
    settings = topic.settings()
    try:
        topic.check_durable(contents)
    except BrokerUnavailable as error:
        if error.__cause__:  # Kafka has stopped answering.
            raise
        yield Finding("topic", "unsafe", str(error))
        return
    warnings = [
        f"With {name}={settings[name]}, {risk}. Set {name}={wanted}."
        for name, (wanted, risk) in _ADVISED.items()
        if settings[name] != wanted
    ]
    if not contents.is_writable:
        warnings.append("Too few replicas are in sync, so uploads are refused. Start the missing brokers.")
    well = f"{address.topic} keeps what it confirms. Copies: {contents.replicas}."
    yield Finding("topic", "warning" if warnings else "ok", " ".join(warnings) or well)


def _queue(url: str) -> Finding:
    async def is_ready() -> bool:
        with closing(open_publisher(url)) as publisher:
            return await publisher.is_ready()

    if asyncio.run(is_ready()):
        return Finding("topic", "ok", "RabbitMQ accepts uploads.")
    return Finding("topic", "unknown", "RabbitMQ does not accept uploads. Check it and PROOFPLAY_BROKER_URL.")
