"""Reading Kafka from the position that the warehouse keeps. Kafka's committed offsets are never trusted."""

import logging
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    TopicPartition,
)

from proofplay_dagster.broker.envelope import cost_bytes, fingerprint
from proofplay_dagster.broker.interface import (
    Backlog,
    BrokerHealth,
    BrokerUnavailable,
    Delivery,
    Hole,
    Lag,
    Message,
    Position,
    Upload,
)
from proofplay_dagster.broker.kafka import envelope
from proofplay_dagster.broker.kafka.topic import Address, Contents, Topic
from proofplay_dagster.errors import ProofplayError

GROUP = "proofplay-importer"
PATIENCE_SECONDS = 15
_RECORDS_AT_ONCE = 64

log = logging.getLogger(__name__)


class KafkaReader:
    """For one thread at a time."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._topic = Topic(address, PATIENCE_SECONDS)

    def retention_ms(self) -> int | None:
        kept_ms = int(self._topic.settings()["retention.ms"])
        return kept_ms if kept_ms >= 0 else None

    def lag(self, after: Position | None) -> Lag:
        contents = self._topic.contents()
        after = after or Position(contents.topic_id, self._confirmed(contents))
        starts = _starts(self._resumed(after, contents), contents)
        oldest = []
        for partition, held in contents.offsets.items():
            if waiting := range(max(starts[partition], held.start), held.stop):
                with self._reading(partition, waiting[:1]) as messages:
                    oldest += [upload.received_ms for _, upload in messages]
        end = _end(contents)
        return Lag(sum(end.next_offsets.values()) - sum(starts.values()), min(oldest, default=None), end)

    def reading(self, after: Position) -> AbstractContextManager[Backlog]:
        contents, incident = self._topic.contents(), ""
        resumed = self._resumed(after, contents)
        if after.topic_id not in ("", contents.topic_id):
            incident = "topic_recreated"
        elif resumed != after:
            incident = "broker_restored"
        elif any(
            offset > after.next_offsets.get(each, 0) for each, offset in self._confirmed(contents).items()
        ):
            incident = "warehouse_behind"
        return nullcontext(_Backlog(self, resumed, _end(contents), incident))

    def reading_dead_letters(self) -> AbstractContextManager[Backlog]:
        raise ProofplayError(
            "Only RabbitMQ has dead letters. From Kafka, a message that cannot be read is set aside: "
            "see `proofplay set-aside list`."
        )

    def troubles(self) -> BrokerHealth:
        return BrokerHealth()

    def take(self, after: Position, until: Position, *, max_bytes: int, max_lines: int) -> Delivery:
        """The next messages beyond `after` and short of `until`. A position on another topic is the start."""
        contents = self._topic.contents()
        if until.topic_id != contents.topic_id:
            raise BrokerUnavailable(f"The topic {self._address.topic} was made anew while it was being read.")
        next_offsets = _starts(after, contents)
        if any(next_offsets[each] > held.stop for each, held in contents.offsets.items()):
            raise BrokerUnavailable(f"The topic {self._address.topic} was put back while it was being read.")
        fingerprints = dict(after.fingerprints) if after.topic_id == contents.topic_id else {}
        ends = {
            each: min(until.next_offsets.get(each, 0), held.stop) for each, held in contents.offsets.items()
        }
        # Each partition gets an equal share of the room that is left; the shortest go first and leave more.
        turns = sorted(
            (each for each in ends if next_offsets[each] < ends[each]),
            key=lambda each: ends[each] - next_offsets[each],
        )
        taken: list[Message] = []
        holes: list[Hole] = []
        size = lines = 0
        for turn, partition in enumerate(turns):
            if size >= max_bytes or lines >= max_lines:
                break
            size_limit = size + (max_bytes - size) / (len(turns) - turn)
            line_limit = lines + (max_lines - lines) / (len(turns) - turn)
            offset, end = next_offsets[partition], ends[partition]
            with self._reading(partition, range(max(offset, contents.offsets[partition].start), end)) as read:
                for record_offset, upload in read:
                    if record_offset > offset:
                        holes.append(Hole(partition, offset, record_offset - 1))
                    taken.append(Message(f"{partition}:{record_offset}", upload))
                    offset = record_offset + 1
                    size += cost_bytes(upload)
                    lines += upload.newlines
                    if size >= size_limit or lines >= line_limit:
                        break
                else:
                    if offset < end:
                        holes.append(Hole(partition, offset, end - 1))
                        offset = end
            next_offsets[partition] = offset
            ends_in_record = taken and taken[-1].origin == f"{partition}:{offset - 1}"
            fingerprints[partition] = _fingerprint(taken[-1].upload) if ends_in_record else 0
        return Delivery(taken, holes, Position(contents.topic_id, next_offsets, fingerprints))

    def _resumed(self, after: Position, contents: Contents) -> Position:
        """The position, with each partition that Kafka has put back to an older copy moved to its start.

        Such a partition gives its offsets to other uploads. Reading it again is safe: a line counts once.
        """
        if after.topic_id != contents.topic_id:
            return after
        next_offsets, fingerprints = dict(after.next_offsets), dict(after.fingerprints)
        for partition, held in contents.offsets.items():
            offset = next_offsets.get(partition, 0)
            is_restored = offset > held.stop
            if offset - 1 in held and partition in fingerprints:
                with self._reading(partition, range(offset - 1, offset)) as last:
                    is_restored = any(_fingerprint(upload) != fingerprints[partition] for _, upload in last)
            if is_restored:
                next_offsets[partition], fingerprints[partition] = held.start, 0
        return Position(after.topic_id, next_offsets, fingerprints)

    def _confirmed(self, contents: Contents) -> dict[int, int]:
        # Not through the admin client, which has no group and crashes when told of another coordinator.
        places = [TopicPartition(self._address.topic, each) for each in contents.offsets]
        try:
            committed = self._consumer.committed(places, timeout=3)
            self._consumer.list_topics(self._address.topic, 3)  # Else its first fetch waits a second.
        except KafkaException as error:
            log.info("Kafka did not tell the importer's offsets: %s", error.args[0].str())
            return {}
        return {place.partition: place.offset for place in committed if place.offset >= 0}

    def commit(self, position: Position) -> None:
        """Only so that Kafka's own tools show the lag, so a failure costs nothing and is not raised."""
        offsets = [TopicPartition(self._address.topic, *place) for place in position.next_offsets.items()]
        if not offsets:
            return
        try:
            self._consumer.commit(offsets=offsets, asynchronous=False)
        except KafkaException as error:
            log.info("Kafka did not record the importer's offsets: %s", error.args[0].str())

    def close(self) -> None:
        if "_consumer" in vars(self):
            self._consumer.close()
            del self._consumer

    @cached_property
    def _consumer(self) -> Consumer:
        return Consumer(
            {
                **self._address.client_settings(),
                "group.id": GROUP,  # The client insists on one. It never joins it.
                "enable.auto.commit": False,
                "enable.auto.offset.store": False,
                "auto.offset.reset": "error",  # Any other choice skips expired messages in silence.
                "enable.partition.eof": True,
                "isolation.level": "read_uncommitted",  # The same end as the watermarks'.
                "check.crcs": True,
                "max.partition.fetch.bytes": 2 * 1024 * 1024,
                "queued.max.messages.kbytes": 8 * 1024,
                "fetch.queue.backoff.ms": 2,
                "fetch.error.backoff.ms": 50,
                "fetch.wait.max.ms": 5,  # A fetch at one partition's end holds up the next partition's.
            }
        )

    @contextmanager
    def _reading(self, partition: int, offsets: range) -> Iterator[Iterator[tuple[int, Upload]]]:
        if not offsets:
            yield iter(())
            return
        with self._topic.explaining():
            self._consumer.assign([TopicPartition(self._address.topic, partition, offsets.start)])
            try:
                yield self._messages(partition, offsets)
            finally:
                self._consumer.unassign()

    def _messages(self, partition: int, offsets: range) -> Iterator[tuple[int, Upload]]:
        """Every message at `offsets`. Ends early only when the partition has no more."""
        offset = offsets.start
        deadline = time.monotonic() + PATIENCE_SECONDS
        while offset < offsets.stop:
            # The client waits until it has as many as it was asked for, so never ask for too many.
            records: list[Any] = self._consumer.consume(min(offsets.stop - offset, _RECORDS_AT_ONCE), 0.05)
            if records:
                deadline = time.monotonic() + PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            for record in records:
                if error := record.error():
                    if error.code() == KafkaError._PARTITION_EOF and record.offset() >= offsets.stop:
                        return
                    raise KafkaException(error)
                if (offset := record.offset() + 1) > offsets.stop:
                    return
                yield offset - 1, envelope.upload_of(record)


class _Backlog:
    def __init__(self, reader: KafkaReader, after: Position, until: Position, incident: str) -> None:
        self._reader, self._after, self._until, self._incident = reader, after, until, incident

    def take(self, *, max_bytes: int, max_lines: int) -> Delivery | None:
        taken = self._reader.take(self._after, self._until, max_bytes=max_bytes, max_lines=max_lines)
        delivery = replace(taken, incident=self._incident)
        self._after, self._incident = delivery.position, ""
        return delivery if delivery.messages or delivery.holes else None

    def confirm(self, delivery: Delivery) -> None:
        self._reader.commit(delivery.position)


def _end(contents: Contents) -> Position:
    return Position(contents.topic_id, {partition: held.stop for partition, held in contents.offsets.items()})


def _starts(after: Position, contents: Contents) -> dict[int, int]:
    """Where to go on reading each partition."""
    known = after.next_offsets if after.topic_id == contents.topic_id else {}
    return {partition: known.get(partition, 0) for partition in contents.offsets}


def _fingerprint(upload: Upload) -> int:
    return fingerprint(upload.screen_id, upload.received_ms, upload.body)
