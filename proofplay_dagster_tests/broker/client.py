"""Both ends of any broker, used as the endpoint and the importer use them."""

import asyncio
import os

from proofplay_dagster.broker.connect import open_publisher, open_reader
from proofplay_dagster.broker.interface import Position, Upload

NO_LIMIT = {"max_bytes": 10**12, "max_lines": 10**12}


def an_upload(screen_id="SP-1", received_ms=1_791_205_200_000, lines=10):
    return Upload(screen_id, received_ms, os.urandom(50), True, 100 * lines, lines)


def uploads_of(*deliveries):
    return [message.upload for delivery in deliveries for message in delivery.messages]


class Client:
    def __init__(self, url):
        self.url = url
        self.publisher, self.reader = open_publisher(url), open_reader(url)
        self.position = Position()  # As the warehouse would keep it.

    def publish(self, *uploads):
        async def publish():
            await asyncio.gather(*map(self.publisher.publish, uploads))

        asyncio.run(publish())

    def is_ready(self):
        return asyncio.run(self.publisher.is_ready())

    def lag(self):
        return self.reader.lag(self.position)

    def reading(self):
        return self.reader.reading(self.position)

    def confirm(self, backlog, delivery):
        self.position = delivery.position
        backlog.confirm(delivery)

    def rest_of(self, backlog, **limits):
        deliveries = []
        while delivery := backlog.take(**(NO_LIMIT | limits)):
            deliveries.append(delivery)
            self.confirm(backlog, delivery)
        return deliveries

    def drain(self, **limits):
        with self.reading() as backlog:
            return self.rest_of(backlog, **limits)

    def close(self):
        self.publisher.close()
        self.reader.close()
