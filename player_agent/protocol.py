"""The names and limits that a player and the server agree on. `docs/players/protocol.md` explains them."""

import re

UPLOAD_PATH = "/v1/uploads"
HEALTH_PATH = "/healthz"
ENROL_PATH = "/v1/enrol"
DRY_RUN_PATH = "/v1/dry-run"

MAX_UPLOAD_BYTES = 900_000
MAX_INFLATED_BYTES = 16 * 1024 * 1024
MAX_ID_CHARACTERS = 64
MAX_LINE_BYTES = 1024  # Three ids of 64 four-byte characters, and room to spare.
MAX_DURATION_MS = 3_600_000

AIRING_TYPES = ("play", "partial")
EVENT_TYPES = ("boot", "heartbeat", "shutdown", "clock", "dropped")

# Request headers, all optional.
AGENT_HEADER = "Proofplay-Agent"  # Name and version of the client.
BACKLOG_HEADER = "Proofplay-Backlog"  # Lines still waiting on the player, this upload's apart.
CLOCK_HEADER = "Proofplay-Clock"  # The player's clock now, in Unix milliseconds.
BOOT_HEADER = "Proofplay-Boot"  # That clock stamped this boot's lines, with no step since.
CORRECTED_HEADER = "Proofplay-Corrected"  # Milliseconds that the player added to these lines' times.
UNVERIFIED_HEADER = "Proofplay-Unverified"  # "1": the true time of these lines cannot be known.

# On every answer: the server's clock, in Unix milliseconds.
TIME_HEADER = "Proofplay-Time"
# On a 202: when another player took this one's place, in Unix milliseconds. Later lines are set aside.
REPLACED_HEADER = "Proofplay-Replaced"

# A player whose clock is further than this from the server's is not believed.
MAX_CLOCK_SKEW_MS = 120_000

_NOT_IN_AN_ID = re.compile(r"[;\x00-\x1f\x7f-\x9f]")


def is_id(text: str) -> bool:
    """Whether `text` may stand as an order, content or screen id. Only a screen's cannot be empty."""
    return len(text) <= MAX_ID_CHARACTERS and not _NOT_IN_AN_ID.search(text)
