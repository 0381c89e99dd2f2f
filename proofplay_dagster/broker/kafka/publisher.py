"""Publishing to Kafka. Only a delivery report counts as the broker's word."""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException, Producer

from proofplay_dagster.broker.interface import BrokerUnavailable, Upload
from proofplay_dagster.broker.kafka import envelope
from proofplay_dagster.broker.kafka.topic import MAX_MESSAGE_BYTES, Address, Topic

CONFIRM_SECONDS = 8
CHECK_SECONDS = 3
CHECK_KEPT_SECONDS = 0.5

log = logging.getLogger(__name__)


class KafkaPublisher:
    """After a failure it refuses uploads quickly, rather than queueing them, until a check passes."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._topic = Topic(address, CHECK_SECONDS)
        self._topic_id = ""
        self._producer = self._new_producer()
        self._is_broken = False
        self._trouble: str | None = "Kafka has not answered yet."
        self._checker = ThreadPoolExecutor(1, "kafka-check")
        self._latest_check: Future[None] | None = None
        self._checked_at = 0.0
        self._closed = threading.Event()
        self._reporter = threading.Thread(target=self._serve_reports, name="kafka-reports", daemon=True)
        self._reporter.start()

    async def publish(self, upload: Upload) -> None:
        if self._trouble and not await self.is_ready():
            raise BrokerUnavailable(self._trouble)
        loop = asyncio.get_running_loop()
        report: asyncio.Future[KafkaError | None] = loop.create_future()

        def settle(error: KafkaError | None) -> None:
            if not report.done():
                report.set_result(error)

        def on_delivery(error: KafkaError | None, _: object) -> None:
            with suppress(RuntimeError):  # The loop has closed, so no one is waiting.
                loop.call_soon_threadsafe(settle, error)

        # The client times a message out by itself. This covers a client that was replaced meanwhile.
        backstop = loop.call_later(CONFIRM_SECONDS + 2, settle, KafkaError(KafkaError._MSG_TIMED_OUT))
        try:
            self._producer.produce(
                self._address.topic,
                upload.body,
                upload.screen_id.encode(),
                on_delivery=on_delivery,
                headers=[(envelope.HEADER, envelope.header(upload))],
            )
            error = await report
        except BufferError:
            raise BrokerUnavailable("Too many uploads are waiting for Kafka to confirm them.") from None
        except KafkaException as refusal:
            error = refusal.args[0]
        finally:
            backstop.cancel()
        if error is not None:
            self._is_broken = True
            trouble = f"Kafka at {self._address.servers} did not confirm an upload: {error.str()}."
            self._set_trouble(trouble)
            raise BrokerUnavailable(trouble)

    async def is_ready(self) -> bool:
        check = self._latest_check
        if check is None or (check.done() and time.monotonic() > self._checked_at + CHECK_KEPT_SECONDS):
            check = self._latest_check = self._checker.submit(self._check)
        await asyncio.shield(asyncio.wrap_future(check))
        return self._trouble is None

    def close(self) -> None:
        self._closed.set()
        self._checker.shutdown()
        self._reporter.join()
        self._producer.purge()  # Whatever is left was never answered with 202.
        self._producer.flush(0)

    def _check(self) -> None:
        try:
            contents = self._topic.contents()
            if self._trouble or self._topic_id != contents.topic_id:
                self._topic.check_durable(contents)
            # A client can be left unusable by a failure, or by a topic made anew under the same name.
            if self._is_broken or self._topic_id not in ("", contents.topic_id):
                self._is_broken = False
                retired, self._producer = self._producer, self._new_producer()
                retired.flush(1)
            self._topic_id = contents.topic_id
            self._set_trouble(None if contents.is_writable else "Too few of Kafka's replicas are in sync.")
        except BrokerUnavailable as error:
            self._set_trouble(str(error))
        self._checked_at = time.monotonic()

    def _set_trouble(self, trouble: str | None) -> None:
        if trouble != self._trouble:
            log.log(logging.WARNING if trouble else logging.INFO, trouble or "Kafka is accepting uploads.")
        self._trouble = trouble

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
