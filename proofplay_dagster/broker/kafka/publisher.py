"""Publishing to Kafka. An upload counts as confirmed only when its delivery report says so."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException, Producer

from proofplay_dagster.broker.interface import BrokerUnavailable, Upload
from proofplay_dagster.broker.kafka import envelope
from proofplay_dagster.broker.kafka.topic import MAX_MESSAGE_BYTES, Address, Topic
from proofplay_dagster.broker.publishing import CHECK_SECONDS, CONFIRM_SECONDS, Readiness, answer_to

SETTINGS_KEPT_SECONDS = 60  # A topic's settings can be changed while the endpoint runs.


class KafkaPublisher:
    """After a failure it refuses uploads quickly, rather than queueing them, until a check passes."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._topic = Topic(address, CHECK_SECONDS)
        self._topic_id = ""
        self._settings_due = 0.0
        self._producer = self._new_producer()
        self._is_broken = False
        self._readiness = Readiness("Kafka", self._check)
        self._closed = threading.Event()
        self._reporter = threading.Thread(target=self._serve_reports, name="kafka-reports", daemon=True)
        self._reporter.start()

    async def publish(self, upload: Upload) -> None:
        if self._needs_check() and not await self.is_ready():
            raise BrokerUnavailable(self._readiness.trouble)

        def send(on_answer: Callable[[KafkaError | None], None]) -> None:
            self._producer.produce(
                self._address.topic,
                upload.body,
                upload.screen_id.encode(),
                on_delivery=lambda error, _: on_answer(error),
                headers=[(envelope.HEADER, envelope.header(upload))],
            )

        # The client times a message out by itself. This covers a client that was replaced meanwhile.
        late: KafkaError | None = KafkaError(KafkaError._MSG_TIMED_OUT)
        try:
            error = await answer_to(send, CONFIRM_SECONDS + 2, late)
        except BufferError:
            raise BrokerUnavailable("Too many uploads are waiting for Kafka to confirm them.") from None
        except KafkaException as refusal:
            error = refusal.args[0]
        if error is not None:
            self._is_broken = True
            trouble = f"Kafka at {self._address.servers} did not confirm an upload: {error.str()}."
            self._readiness.report(trouble)
            raise BrokerUnavailable(trouble)

    async def is_ready(self) -> bool:
        return await self._readiness.is_ready()

    def close(self) -> None:
        self._closed.set()
        self._readiness.thread.shutdown()
        self._reporter.join()
        self._producer.purge()  # Whatever is left was never answered with 202.
        self._producer.flush(0)

    def _needs_check(self) -> bool:
        return bool(self._readiness.trouble) or time.monotonic() > self._settings_due

    def _check(self) -> None:
        try:
            contents = self._topic.contents()
            if self._needs_check() or self._topic_id != contents.topic_id:
                self._topic.check_durable(contents)
                self._settings_due = time.monotonic() + SETTINGS_KEPT_SECONDS
            # A client can be left unusable by a failure, or by a topic made anew under the same name.
            if self._is_broken or self._topic_id not in ("", contents.topic_id):
                self._is_broken = False
                retired, self._producer = self._producer, self._new_producer()
                retired.flush(1)
            self._topic_id = contents.topic_id
            self._readiness.report(
                None if contents.is_writable else "Too few of Kafka's replicas are in sync."
            )
        except BrokerUnavailable as error:
            self._readiness.report(str(error))

    def _new_producer(self) -> Producer:
        return Producer(
            {
                **self._address.client_settings(),
                "acks": "all",
                "enable.idempotence": True,
                "message.timeout.ms": CONFIRM_SECONDS * 1000,
                "message.max.bytes": MAX_MESSAGE_BYTES,
                "batch.size": MAX_MESSAGE_BYTES - 50_000,
                "linger.ms": 5,  # Uploads that arrive together share one fsync.
                "queue.buffering.max.kbytes": 512 * 1024,
                "partitioner": "murmur2_random",  # As Kafka's own clients place a key.
            }
        )

    def _serve_reports(self) -> None:
        while not self._closed.is_set():
            with suppress(KafkaException):  # A fatal error also fails the next upload, which is handled.
                self._producer.poll(0.1)
