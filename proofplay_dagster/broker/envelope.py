"""An upload in any broker: the screen is the key, the body is as sent, and the rest is one JSON header."""

import hashlib
import json

from player_agent.protocol import MAX_INFLATED_BYTES, is_id
from proofplay_dagster.broker.interface import Upload

HEADER = "proofplay-upload"
_LAST_MS = 4_102_444_800_000  # The year 2100.


def header(upload: Upload) -> bytes:
    facts = {
        "received_ms": upload.received_ms,
        "gzipped": upload.gzipped,
        "inflated_bytes": upload.inflated_bytes,
        "newlines": upload.newlines,
        "headers": dict(upload.headers),
    }
    return json.dumps(facts, separators=(",", ":")).encode()


def unpack(key: bytes, header: bytes, body: bytes, appended_ms: int) -> Upload:
    """Never raises: a message that the endpoint did not write has no screen, and keeps its bytes."""
    try:
        facts = json.loads(header.decode())
        upload = Upload(
            key.decode(),
            facts["received_ms"],
            body,
            facts["gzipped"],
            facts["inflated_bytes"],
            facts["newlines"],
            facts["headers"],
        )
        if _is_sound(upload):
            return upload
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        pass
    return Upload("", min(max(appended_ms, 0), _LAST_MS), body, False, len(body), body.count(b"\n"))


def cost_bytes(upload: Upload) -> int:
    """What it takes of a batch. Never nothing, so that a flood of empty messages is cut into batches too."""
    return max(upload.inflated_bytes, len(upload.body), 64)


def fingerprint(screen_id: str, received_ms: int, body: bytes) -> int:
    """Tells an upload from any other that a broker might hold at the same offset."""
    digest = hashlib.blake2b(f"{screen_id};{received_ms};".encode() + body, digest_size=8).digest()
    return int.from_bytes(digest)


def _is_sound(upload: Upload) -> bool:
    return (
        bool(upload.screen_id and upload.body)
        and is_id(upload.screen_id)
        and type(upload.gzipped) is bool
        and type(upload.received_ms) is type(upload.inflated_bytes) is type(upload.newlines) is int
        and 0 <= upload.received_ms <= _LAST_MS
        and 0 <= upload.inflated_bytes <= MAX_INFLATED_BYTES
        and 0 <= upload.newlines <= MAX_INFLATED_BYTES
        and all(name.isprintable() and value.isprintable() for name, value in upload.headers.items())
    )
