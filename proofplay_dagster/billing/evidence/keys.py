"""The network's Ed25519 keys."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.key_ring import KeyRing
from proofplay_dagster.settings import Settings
from proofplay_verify.keys import text as text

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
