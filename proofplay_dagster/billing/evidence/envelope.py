"""The outside of an evidence file: gzipped lines of text, of which the last signs all the others."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from gzip import GzipFile
from typing import BinaryIO

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from isal import igzip, isal_zlib

from proofplay_dagster.billing.evidence import keys
from proofplay_dagster.errors import ProofplayError

_GzipFile: type[GzipFile] = igzip.IGzipFile  # Several times as fast as the one that it extends.

MAX_LINE_BYTES = 4 << 20
_READ_BYTES = 1 << 20
_SIGNED_AS = "proofplay-evidence "  # So that the signature can stand for nothing else.


class Rejected(ProofplayError):
    """A file that does not prove its invoice. The message goes on from the file's name."""


def seal(body: Iterable[bytes], key: Ed25519PrivateKey, out: BinaryIO) -> None:
    """Write whole lines, then sign them. If `body` raises, what was written has no signature."""
    digest = hashlib.sha256()
    with _GzipFile(filename="", mode="wb", compresslevel=1, fileobj=out, mtime=0) as file:
        for lines in body:
            digest.update(lines)
            file.write(lines)
        signature = key.sign((_SIGNED_AS + digest.hexdigest()).encode())
        file.write(_last_line(digest.hexdigest(), keys.text(key.public_key()), signature))


def unseal(source: BinaryIO, trusted: Sequence[Ed25519PublicKey]) -> Iterator[bytes]:
    """The body, some whole lines at a time. It is vouched for only once it has ended."""
    digest, held = hashlib.sha256(), b""
    source.seek(0)
    try:
        with _GzipFile(mode="rb", fileobj=source) as file:
            while more := file.read(_READ_BYTES):
                held += more
                cut = held.rfind(b"\n", 0, -1) + 1  # The line after it may be the last.
                lines, held = held[:cut], held[cut:]
                if len(held) > MAX_LINE_BYTES:
                    raise Rejected(
                        f"is not an evidence file: it has a line of over {MAX_LINE_BYTES:,} bytes."
                    )
                if lines:
                    digest.update(lines)
                    yield lines
    except (EOFError, OSError, isal_zlib.error) as error:  # type: ignore[misc]  # The stub is wrong.
        raise Rejected(
            "is cut short, damaged, or not a gzipped evidence file. If it was unpacked, gzip it again."
        ) from error
    _check(held, digest.hexdigest(), trusted)


def _last_line(sha256: str, key: str, signature: bytes) -> bytes:
    fields = {"sha256": sha256, "key": key, "signature": base64.b64encode(signature).decode()}
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n"


def _check(line: bytes, sha256: str, trusted: Sequence[Ed25519PublicKey]) -> None:
    try:
        fields = json.loads(line)
        signer, signature = str(fields["key"]), base64.b64decode(fields["signature"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Rejected(
            "does not end in a signature: it was cut short or altered, or is no evidence."
        ) from None
    if not (key := {keys.text(key): key for key in trusted}.get(signer)):
        raise Rejected(
            "is not signed with the key that it was checked against. Ask the network, and not whoever "
            "sent the file, for what `proofplay key show --all` prints."
        )
    try:
        key.verify(signature, (_SIGNED_AS + sha256).encode())
        if line != _last_line(sha256, signer, signature):
            raise InvalidSignature
    except InvalidSignature:
        raise Rejected("was altered after it was signed: a line was changed, added or dropped.") from None
