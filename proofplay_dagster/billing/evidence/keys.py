"""The network's Ed25519 keys. A public key is written as the body of its PEM file, which OpenSSL reads."""

import base64

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.key_ring import KeyRing
from proofplay_dagster.settings import Settings

KEYS = "evidence"


def signing_key(home: Home) -> Ed25519PrivateKey:
    """The newest private key. The first is made on first use."""
    return Ed25519PrivateKey.from_private_bytes(KeyRing(home, KEYS).current()[1])


def public_keys(home: Home) -> dict[int, Ed25519PublicKey]:
    """The public keys that have not been retired, by number. It makes neither a home nor a key."""
    ring = KeyRing(home, KEYS)
    return {
        number: Ed25519PrivateKey.from_private_bytes(key).public_key()
        for number in ring.numbers()
        if (key := ring.key(number))
    }


def trusted_by_default(settings: Settings) -> list[Ed25519PublicKey]:
    """This home's public keys. Refuses a home that has none."""
    if not (by_number := public_keys(Home(settings))):
        raise ProofplayError(
            f"{settings.home} has no key. Give --key with what the network's `proofplay key show` prints."
        )
    return list(by_number.values())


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
