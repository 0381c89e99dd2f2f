"""The backup key, and AES-256-GCM over each file of a destination.

A file is its format, the key's fingerprint, a random nonce, and the encrypted content. Its name is
authenticated with it, so that no file can stand in for another.
"""

import base64
import hashlib
import re
import secrets
import textwrap

import pyarrow as pa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from proofplay_dagster.errors import ProofplayError

_FORMAT = b"PPB1"
_KEY_BYTES, _CHECK_BYTES, _FINGERPRINT_BYTES, _NONCE_BYTES, _TAG_BYTES = 32, 3, 8, 12, 16
_NONCE_AT = len(_FORMAT) + _FINGERPRINT_BYTES
_CONTENT_AT = _NONCE_AT + _NONCE_BYTES


class Damaged(ProofplayError):
    """A file is missing, or is not what was written."""


class WrongKey(ProofplayError):
    """A file was written with another key."""


def new_key() -> str:
    """A key with check digits, so that a mistyped one is never used to encrypt."""
    key = secrets.token_bytes(_KEY_BYTES)
    return "-".join(textwrap.wrap(base64.b32encode(key + _check_digits(key)).decode(), 7))


class Key:
    def __init__(self, text: str | None) -> None:
        if not text:
            raise ProofplayError(
                "PROOFPLAY_BACKUP_KEY is not set. Set it to the key of the destination's backups. "
                "For a new destination, `proofplay backup --new-key` makes one."
            )
        try:
            given = base64.b32decode(re.sub(r"[\s-]", "", text), casefold=True, map01="I")
        except ValueError:
            given = b""
        key = given[:_KEY_BYTES]
        if given[_KEY_BYTES:] != _check_digits(key):
            raise ProofplayError(
                "PROOFPLAY_BACKUP_KEY is mistyped: its check digits do not match. Compare it with your copy. "
                "It is eight groups of seven characters, from `proofplay backup --new-key`."
            )
        self._cipher = AESGCM(key)
        self._fingerprint = hashlib.sha256(b"fingerprint" + key).digest()[:_FINGERPRINT_BYTES]

    def encrypt(self, name: str, content: bytes | memoryview) -> memoryview:
        nonce, file = secrets.token_bytes(_NONCE_BYTES), allocate(_CONTENT_AT + len(content) + _TAG_BYTES)
        file[:_CONTENT_AT] = _FORMAT + self._fingerprint + nonce
        self._cipher.encrypt_into(nonce, content, _FORMAT + name.encode(), file[_CONTENT_AT:])
        return file

    def decrypt(self, name: str, file: memoryview, place: str) -> memoryview:
        """`place` is the destination's, for messages."""
        content = allocate(max(0, len(file) - _CONTENT_AT - _TAG_BYTES))
        nonce = file[_NONCE_AT:_CONTENT_AT]
        try:
            self._cipher.decrypt_into(nonce, file[_CONTENT_AT:], _FORMAT + name.encode(), content)
        except (InvalidTag, ValueError):
            fingerprint = file[len(_FORMAT) : _NONCE_AT]
            if file[: len(_FORMAT)] == _FORMAT and len(content) and fingerprint != self._fingerprint:
                raise WrongKey(
                    f"The backups in {place} have another key than PROOFPLAY_BACKUP_KEY. Without theirs, "
                    "nobody can read them. Set the key that they were made with. If it is lost, new backups "
                    "need an empty folder in PROOFPLAY_BACKUP_URL."
                ) from None
            raise Damaged(f"{place}/{name} is damaged.") from None
        return content


def allocate(size: int) -> memoryview:
    """From Arrow's pool, which reuses its memory. Fresh pages would cost more than the encryption."""
    return memoryview(pa.allocate_buffer(size)).cast("B")


def _check_digits(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()[:_CHECK_BYTES]
