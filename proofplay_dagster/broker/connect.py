"""From a broker's URL to its reader or publisher. Neither connects before it is used."""

from importlib.util import find_spec

from proofplay_dagster.broker.interface import Publisher, Reader
from proofplay_dagster.broker.kafka import topic
from proofplay_dagster.broker.kafka.publisher import KafkaPublisher
from proofplay_dagster.broker.kafka.reader import KafkaReader
from proofplay_dagster.broker.rabbitmq import address
from proofplay_dagster.errors import ProofplayError


def open_reader(url: str) -> Reader:
    if not _is_rabbitmq(url):
        return KafkaReader(topic.Address.parse(url))
    from proofplay_dagster.broker.rabbitmq.reader import RabbitReader

    return RabbitReader(address.Address.parse(url))


def open_publisher(url: str) -> Publisher:
    if not _is_rabbitmq(url):
        return KafkaPublisher(topic.Address.parse(url))
    from proofplay_dagster.broker.rabbitmq.publisher import RabbitPublisher

    return RabbitPublisher(address.Address.parse(url))


def _is_rabbitmq(url: str) -> bool:
    if not url.lower().startswith("amqp"):
        return False
    if find_spec("pika") is None:
        raise ProofplayError(
            "PROOFPLAY_BROKER_URL names RabbitMQ, whose client is not installed. "
            "Install Proofplay with its `rabbitmq` extra: pip install 'proofplay[rabbitmq]'."
        )
    return True
