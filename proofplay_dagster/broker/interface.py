"""What the endpoint and the importer need from a broker."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from proofplay_dagster.errors import ProofplayError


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
    """An upload and its place in the broker."""

    partition: int
    offset: int
    upload: Upload


@dataclass(frozen=True, slots=True)
class Position:
    """How far a topic has been read. The warehouse keeps it; a recreated topic has another id."""

    topic_id: str = ""
    next_offsets: Mapping[int, int] = field(default_factory=dict)  # By partition; absent is 0.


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


@dataclass(frozen=True, slots=True)
class Lag:
    """What waits beyond a position."""

    uploads: int  # Holes included, so that they get recorded.
    oldest_received_ms: int | None
    end: Position


class Publisher(Protocol):
    async def publish(self, upload: Upload) -> None:
        """Return once the broker has the upload durably, or raise `BrokerUnavailable` in seconds."""

    async def is_ready(self) -> bool:
        """Whether an upload would be accepted now."""

    def close(self) -> None: ...


class Reader(Protocol):
    def lag(self, after: Position) -> Lag:
        """What waits beyond `after`. Confirms nothing."""

    def take(self, after: Position, until: Position, *, max_bytes: int, max_lines: int) -> Delivery:
        """The next messages beyond `after` and short of `until`, which is a `Lag.end`.

        Stops once their inflated bytes or their newlines reach a limit. Nothing delivered and no
        hole means that `until` has been reached. A position on another topic counts as the start.
        """

    def confirmed(self) -> Position:
        """The last position that was confirmed, as far as the broker remembers."""

    def confirm(self, position: Position) -> None:
        """Tell the broker that everything before `position` is durable in the warehouse."""

    def close(self) -> None: ...
