"""From a broker's URL to its reader or publisher. Neither connects before it is used."""

from proofplay_dagster.broker.interface import Publisher, Reader
from proofplay_dagster.broker.kafka.publisher import KafkaPublisher
from proofplay_dagster.broker.kafka.reader import KafkaReader
from proofplay_dagster.broker.kafka.topic import Address


def open_reader(url: str) -> Reader:
    return KafkaReader(Address.parse(url))


def open_publisher(url: str) -> Publisher:
    return KafkaPublisher(Address.parse(url))
