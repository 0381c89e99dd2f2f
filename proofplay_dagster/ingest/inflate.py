"""Gzip to text, within the contract's limit, for the endpoint and the importer alike."""

from isal import isal_zlib

from player_agent.protocol import MAX_INFLATED_BYTES
from proofplay_dagster.errors import ProofplayError

GZIP = 16 + isal_zlib.MAX_WBITS
GZIP_MAGIC = b"\x1f\x8b\x08"
# The inflater copies whatever follows a member. Feeding it pieces keeps a body of many members linear.
_PIECE_BYTES = 16 * 1024


class DamagedGzip(ProofplayError):
    """The gzip is cut short, fails its checksum, or is followed by something else."""


class InflatesTooFar(ProofplayError):
    """The gzip holds more than an upload may."""


def inflate(body: bytes) -> bytes:
    """The content of every gzip member of `body`, joined. Releases the GIL while it inflates."""
    parts = []
    room = MAX_INFLATED_BYTES
    position = 0
    member = isal_zlib.decompressobj(GZIP)
    while position < len(body):
        if member.eof:
            member = isal_zlib.decompressobj(GZIP)
        piece = body[position : position + _PIECE_BYTES]
        try:
            part = member.decompress(piece, room + 1)
        except isal_zlib.error:  # type: ignore[misc]  # Its stub calls the class an instance.
            raise DamagedGzip("The upload's gzip is damaged.") from None
        if (room := room - len(part)) < 0:
            raise InflatesTooFar(f"The upload inflates to more than {MAX_INFLATED_BYTES:,} bytes: split it.")
        parts.append(part)
        position += len(piece) - len(member.unused_data)
    if not member.eof:
        raise DamagedGzip("The upload's gzip is cut short.")
    return b"".join(parts)
