"""A public Ed25519 key is written as the body of its PEM file, which OpenSSL reads."""

import base64
import os
from collections.abc import Iterable
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from proofplay_verify.errors import ProofplayError


def text(key: Ed25519PublicKey) -> str:
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(der).decode()


def parse(written: str) -> Ed25519PublicKey:
    try:
        key = serialization.load_der_public_key(base64.b64decode(written.strip(), validate=True))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise ProofplayError(
            f"{written[:80]!r} is not a public key. Give the 60 characters that `proofplay key show` prints."
        )
    return key


def given(keys_or_files: Iterable[str]) -> list[Ed25519PublicKey]:
    """The keys of the option `--key`."""
    return [parse(key) for each in keys_or_files for key in _written(each)]


def _written(key: str) -> list[str]:
    if not os.path.isfile(key):  # noqa: PTH113 (Path raises on a name that is too long.)
        return [key]
    try:
        with Path(key).open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(100_000).split() or [""]
    except OSError as error:
        raise ProofplayError(f"{key} cannot be read: {error.strerror}.") from error
