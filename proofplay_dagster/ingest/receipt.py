"""When an upload was received, and what its player's clock said then."""

import re
import time
from collections.abc import Mapping

from player_agent.protocol import CLOCK_HEADER, MAX_CLOCK_SKEW_MS, UNVERIFIED_HEADER
from proofplay_dagster.broker.interface import DOUBTED_RECEIPT
from proofplay_dagster.days import now_ms

MAX_AHEAD_MS = 600_000  # How long after its receipt a line may start.
YEAR_2000_MS = 946_684_800_000


def milliseconds(header: str | None) -> int | None:
    return int(header) if header and re.fullmatch(r"[-+]?[0-9]{1,18}", header) else None


def agree(one_ms: int, other_ms: int) -> bool:
    return abs(one_ms - other_ms) <= MAX_CLOCK_SKEW_MS


def player_clock_ms(headers: Mapping[str, str], received_ms: int) -> int | None:
    """The player's clock, if it sent it. A right clock that was sent in seconds is still a right clock."""
    clock = milliseconds(headers.get(CLOCK_HEADER))
    return clock * 1000 if clock is not None and agree(clock * 1000, received_ms) else clock


def skew_ms(headers: Mapping[str, str], received_ms: int) -> int | None:
    """What to add to the player's clock: 0 if it is near enough, and None if it was not sent."""
    if (clock := player_clock_ms(headers, received_ms)) is None:
        return None
    return 0 if agree(clock, received_ms) else received_ms - clock


class ReceiptClock:
    """The machine's clock, watched for jumps against a monotonic one."""

    def __init__(self) -> None:
        self._origin_ms = now_ms() - time.monotonic_ns() // 1_000_000

    def stamp(self, headers: dict[str, str]) -> tuple[int, dict[str, str]]:
        """The time of receipt and the headers to pass on.

        If the machine's clock has jumped and the player's has not, the player must not be corrected by it.
        """
        received_ms, steady_ms = now_ms(), self._origin_ms + time.monotonic_ns() // 1_000_000
        clock_ms = player_clock_ms(headers, steady_ms)
        if agree(received_ms, steady_ms) or clock_ms is None or not agree(clock_ms, steady_ms):
            return received_ms, headers
        return steady_ms, headers | {DOUBTED_RECEIPT: str(received_ms), UNVERIFIED_HEADER: "1"}
