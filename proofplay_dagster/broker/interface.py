"""What the endpoint and the importer need from a broker."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from proofplay_dagster.errors import ProofplayError

# A header of an upload whose time of receipt was replaced: what the endpoint's clock said.
DOUBTED_RECEIPT = "doubted_receipt_ms"


class BrokerUnavailable(ProofplayError):
    """The broker did not answer, or did not confirm."""


@dataclass(frozen=True, slots=True)
class Upload:
    """One upload, as the endpoint accepted it."""

    screen_id: str  # The token's screen. Empty for a message that the endpoint did not write.
    received_ms: int  # The endpoint's clock when the request began.
    body: bytes  # As sent.
    gzipped: bool = False
    inflated_bytes: int = 0
    newlines: int = 0  # With `inflated_bytes`, what the upload will cost a batch.
    # The optional `Proofplay-*` request headers, under the names in `player_agent.protocol`.
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Message:
    origin: str  # Its place or id in the broker.
    upload: Upload
    cause: str = ""  # Why it is a dead letter.


@dataclass(frozen=True, slots=True)
class Position:
    """How far a topic has been read. The warehouse keeps it; a recreated topic has another id.

    A broker that drops what is confirmed knows by itself where to go on, and has no offsets.
    """

    topic_id: str = ""
    next_offsets: Mapping[int, int] = field(default_factory=dict)  # By partition; absent is 0.
    # By partition: the hash of the last record read, or 0 for a hole. A restored broker has another there.
    fingerprints: Mapping[int, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Hole:
    """Offsets that the broker dropped before they were read, both ends included."""

    partition: int
    first_offset: int
    last_offset: int


@dataclass(frozen=True, slots=True)
class Delivery:
    """A bounded run of messages, each partition's in order."""

    messages: list[Message]
    holes: list[Hole]
    position: Position  # After these messages and holes.
    incident: str = ""  # A key of `raw.INCIDENTS`, on the first delivery after it.
    receipt: int = 0  # On RabbitMQ, the delivery tag that `confirm` acknowledges.


@dataclass(frozen=True, slots=True)
class Lag:
    """What waits beyond a position."""

    uploads: int  # Holes included, so that they get recorded.
    oldest_received_ms: int | None
    end: Position
    is_exact: bool = True  # If not, there may be more uploads, and older ones.


@dataclass(frozen=True, slots=True)
class BrokerHealth:
    dead_letters: int = 0
    has_refused: bool = False  # It has refused some endpoint's upload in the last two minutes.


class Publisher(Protocol):
    async def publish(self, upload: Upload) -> None:
        """Return once the broker has the upload durably, or raise `BrokerUnavailable` in seconds."""

    async def is_ready(self) -> bool:
        """Whether an upload would be accepted now."""

    def close(self) -> None: ...


class Backlog(Protocol):
    """What waited in the broker when the reading began. For one thread at a time."""

    def take(self, *, max_bytes: int, max_lines: int) -> Delivery | None:
        """The next messages, until their inflated bytes or newlines reach a limit. None at the end."""

    def confirm(self, delivery: Delivery) -> None:
        """Say that a delivery and all before it are durable in the warehouse. The broker may drop them.

        A failure is not raised: at worst they come again, and a line counts once however often it comes.
        """


class Reader(Protocol):
    def retention_ms(self) -> int | None:
        """How long the broker keeps an upload that no one reads. None is for ever."""

    def lag(self, after: Position | None) -> Lag:
        """What waits beyond `after`, or beyond what was last confirmed. Confirms nothing."""

    def reading(self, after: Position) -> AbstractContextManager[Backlog]:
        """Every upload that was published before this call and lies beyond `after`.

        Whatever is taken and not confirmed is read again next time, however often that happens.
        """

    def reading_dead_letters(self) -> AbstractContextManager[Backlog]:
        """The messages that the broker keeps apart. Each stays there until it is confirmed."""

    def troubles(self) -> BrokerHealth: ...

    def close(self) -> None: ...
