"""The uploads' topic: where it is, how it is made, and what it holds now."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from player_agent.protocol import MAX_UPLOAD_BYTES
from proofplay_dagster.broker.interface import BrokerUnavailable
from proofplay_dagster.errors import ProofplayError

DEFAULT_NAME = "proofplay.uploads"
PARTITIONS = 3  # Each is fsynced apart, so more of them would slow a single disk down.
RETENTION_MS = 3 * 24 * 3_600_000
MIN_RETENTION_MS = 24 * 3_600_000  # Of a topic that someone else made.
MAX_MESSAGE_BYTES = MAX_UPLOAD_BYTES + 100_000  # With the key and headers; inside Kafka's own default.
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")

_SERVER = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?"
_OPTION = r"(?:ca|mechanism)=[^&@]+"
_URL = re.compile(
    rf"kafka(?P<tls>s)?://(?:(?P<user>[^:@/]+):(?P<password>.+)@)?(?P<servers>{_SERVER}(?:,{_SERVER})*)"
    rf"(?:/(?P<topic>[\w.-]{{0,249}}))?(?:\?(?P<options>{_OPTION}(?:&{_OPTION})?))?",
    re.ASCII,
)
_CAUSES = {
    KafkaError._AUTHENTICATION: "it refused the user name or password",
    KafkaError._SSL: "it does not speak TLS, or its certificate is not trusted for that name",
}


@dataclass(frozen=True)
class Address:
    servers: str
    topic: str
    user: str
    password: str = field(repr=False)
    tls: bool = False
    ca: str = ""  # A PEM file of the authorities to trust, in the place of the system's.
    mechanism: str = "PLAIN"

    @classmethod
    def parse(cls, url: str) -> "Address":
        if not (match := _URL.fullmatch(url)):
            raise ProofplayError(
                "PROOFPLAY_BROKER_URL must look like "
                "kafka[s]://[user:password@]host:port[,host:port][/topic][?ca=FILE&mechanism=NAME]."
            )
        user, password = (unquote(match[name] or "") for name in ("user", "password"))
        options = dict(parse_qsl(match["options"]))
        ca, mechanism = options.get("ca", ""), options.get("mechanism", "PLAIN").upper()
        if mechanism not in MECHANISMS or ("mechanism" in options and not user):
            raise ProofplayError(
                f"PROOFPLAY_BROKER_URL's mechanism must be one of {', '.join(MECHANISMS)}, "
                "with a user and password."
            )
        if ca and not (match["tls"] and Path(ca).is_absolute() and Path(ca).is_file()):
            raise ProofplayError(
                "PROOFPLAY_BROKER_URL's ca must be the full path of a file, after kafkas://."
            )
        topic = match["topic"] or DEFAULT_NAME
        return cls(match["servers"], topic, user, password, bool(match["tls"]), ca, mechanism)

    def client_settings(self) -> dict[str, Any]:
        settings = {
            "bootstrap.servers": self.servers,
            "security.protocol": ("SASL_" if self.user else "") + ("SSL" if self.tls else "PLAINTEXT"),
            "client.id": "proofplay",
            "log_level": 0,  # Failures reach the caller as one sentence.
            "enable.metrics.push": False,
            "reconnect.backoff.max.ms": 1000,
            "socket.keepalive.enable": True,
            "socket.nagle.disable": True,
        }
        if self.ca:
            settings["ssl.ca.location"] = self.ca
        if self.user:
            settings |= {
                "sasl.mechanism": self.mechanism,
                "sasl.username": self.user,
                "sasl.password": self.password,
            }
        return settings


@dataclass(frozen=True)
class Contents:
    topic_id: str
    offsets: dict[int, range]  # By partition: those that the broker still has.
    is_writable: bool  # Every partition has enough replicas in sync to confirm an upload.
    replicas: int = 1


def _needed_in_sync(replicas: int) -> int:
    return 2 if replicas >= 3 else 1


class Topic:
    def __init__(self, address: Address, timeout_seconds: float) -> None:
        self._address = address
        self._timeout = timeout_seconds
        self._connection_errors: set[int] = set()
        # The callback must not refer to `self`: the cycle would keep the client's threads alive.
        note = self._connection_errors.add
        settings: dict[str, Any] = {"error_cb": lambda error: note(error.code())}
        try:
            self.admin = AdminClient(address.client_settings() | settings)
        except KafkaException as error:  # It connects later, so only its settings can be at fault.
            raise ProofplayError(f"PROOFPLAY_BROKER_URL cannot be used: {error.args[0].str()}.") from None

    def contents(self) -> Contents:
        """What the topic holds now. Creates it if it is missing."""
        deadline = time.monotonic() + self._timeout
        with self.explaining():
            while True:
                try:
                    return self._describe_or_create()
                except KafkaException:
                    # A new topic or a restarted broker needs a moment to find its leaders.
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.05)

    def settings(self) -> dict[str, str]:
        topic = ConfigResource(ResourceType.TOPIC, self._address.topic)
        with self.explaining():
            entries = self._answer(self.admin.describe_configs([topic], request_timeout=self._timeout)[topic])
        return {name: entry.value for name, entry in entries.items()}

    def check_durable(self, contents: Contents) -> None:
        """Refuse a topic whose settings could lose a confirmed upload before it is imported."""
        settings, needed = self.settings(), _needed_in_sync(contents.replicas)
        is_unsafe = {
            "cleanup.policy=delete": "compact" in settings["cleanup.policy"],
            f"retention.ms={RETENTION_MS}": 0 <= int(settings["retention.ms"]) < MIN_RETENTION_MS,
            # A limit on size drops uploads of any age, so no alert could come in time.
            "retention.bytes=-1": int(settings["retention.bytes"]) >= 0,
            f"min.insync.replicas={needed}": int(settings["min.insync.replicas"]) < needed,
            "unclean.leader.election.enable=false": contents.replicas > 1
            and settings["unclean.leader.election.enable"] == "true",
        }
        if wanted := [setting for setting, is_wanted in is_unsafe.items() if is_wanted]:
            raise BrokerUnavailable(
                f"The topic {self._address.topic} could lose an upload that it has confirmed. "
                f"Set {' and '.join(wanted)}."
            )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn the client's failures into a `BrokerUnavailable` that names the broker and the cause."""
        self.admin.poll(0)
        self._connection_errors.clear()
        try:
            yield
        except KafkaException as error:
            self.admin.poll(0)
            causes = (cause for code, cause in _CAUSES.items() if code in self._connection_errors)
            cause = next(causes, error.args[0].str())
            raise BrokerUnavailable(
                f"Kafka at {self._address.servers} cannot serve the topic {self._address.topic}: {cause}."
            ) from error

    def _describe_or_create(self) -> Contents:
        name = self._address.topic
        try:
            answers = self.admin.describe_topics(TopicCollection([name]), request_timeout=self._timeout)
            described = self._answer(answers[name])
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                self._create()
            raise
        partitions = [partition.id for partition in described.partitions]
        lows = self._offsets(partitions, OffsetSpec.earliest())  # type: ignore[no-untyped-call]
        highs = self._offsets(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]
        return Contents(
            str(described.topic_id),
            {partition: range(lows[partition], highs[partition]) for partition in partitions},
            all(len(each.isr) >= _needed_in_sync(len(each.replicas)) for each in described.partitions),
            max(len(each.replicas) for each in described.partitions),
        )

    def _answer(self, request: Future[Any]) -> Any:
        """With a limit of our own, so that no request that the client forgets can hold a lock for ever."""
        try:
            return request.result(self._timeout + 2)
        except TimeoutError:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT)) from None

    def _offsets(self, partitions: list[int], which: OffsetSpec) -> dict[int, int]:
        asked = {TopicPartition(self._address.topic, partition): which for partition in partitions}
        answers = self.admin.list_offsets(asked, request_timeout=self._timeout)
        return {place.partition: self._answer(answer).offset for place, answer in answers.items()}

    def _create(self) -> None:
        running = len(self._answer(self.admin.describe_cluster(request_timeout=self._timeout)).nodes)
        # A cluster that is still starting must not leave the topic with fewer replicas for good.
        replicas = min(3, max(running, len(set(self._address.servers.split(",")))))
        settings = {
            "cleanup.policy": "delete",
            "retention.ms": RETENTION_MS,
            "retention.bytes": -1,
            "segment.ms": 6 * 3_600_000,  # Only whole segments expire.
            "flush.messages": 1,  # Kafka otherwise confirms what a power cut can still take back.
            "min.insync.replicas": _needed_in_sync(replicas),
            "unclean.leader.election.enable": "false",
            "max.message.bytes": MAX_MESSAGE_BYTES,
            "message.timestamp.type": "LogAppendTime",  # Retention follows the broker's clock alone.
        }
        config = {name: str(value) for name, value in settings.items()}
        topic = NewTopic(self._address.topic, PARTITIONS, replicas, config=config)
        # If another process has just made it, this fails, and the next look finds it.
        self._answer(self.admin.create_topics([topic], request_timeout=self._timeout)[self._address.topic])
