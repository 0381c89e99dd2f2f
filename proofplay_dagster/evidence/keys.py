"""The network's Ed25519 key. A public key is written as the body of its PEM file, which OpenSSL reads."""

import base64

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.settings import Settings

SECRET = "evidence-key"


def signing_key(home: Home) -> Ed25519PrivateKey:
    """Made on first use."""
    try:
        return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(home.secret(SECRET)))
    except ValueError:
        raise ProofplayError(
            f"{home.folder('secrets') / SECRET} is damaged. Restore it from a backup."
        ) from None


def own_public_keys(settings: Settings) -> list[Ed25519PublicKey]:
    """Those that this home has signed with. It makes neither a home nor a key."""
    if not (settings.home / "secrets" / SECRET).exists():
        raise ProofplayError(
            f"{settings.home} has no key. Give --key with what the network's `proofplay key show` prints."
        )
    return [signing_key(Home(settings)).public_key()]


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
