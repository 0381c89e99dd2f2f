"""Numbered secret keys. The newest is used for what is new, and all are accepted."""

import json
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, sync_folder
from proofplay_dagster.state.connect import open_state

RETIRED = "state/retired-keys.json"  # A retired key's file may stay in a folder that is read-only.


def parse_retired(content: bytes | None) -> frozenset[str]:
    """The file names of the retired keys."""
    try:
        return frozenset(json.loads(content or b"[]"))
    except (ValueError, TypeError):
        raise ProofplayError(f"{RETIRED} is damaged. Restore it from a backup.") from None


@dataclass(frozen=True)
class KeyRing:
    """Key 2 of `tokens` is the file `tokens-2` in the folder of keys."""

    home: Home
    name: str

    def path(self, number: int) -> Path:
        return self.home.keys / f"{self.name}-{number}"

    def numbers(self) -> list[int]:
        """The numbers of the keys in force, oldest first. No key is created."""
        names = {path.name for path in self.home.keys.glob("*")} - self._retired()
        return sorted(
            int(match[1]) for name in names if (match := re.fullmatch(rf"{self.name}-([0-9]+)", name))
        )

    def newest(self) -> int:
        """The highest number. The first key is created here if there is none."""
        if not (numbers := self.numbers()):
            self.home.key(self.path(1).name)
        return max(numbers, default=1)

    def key(self, number: int) -> bytes | None:
        """The key, or None if the folder lacks it. Only `numbers` tells whether it is in force."""
        try:
            text = self.path(number).read_text(encoding="ascii", errors="replace").strip()
        except FileNotFoundError:
            return None
        if not re.fullmatch(r"[0-9a-f]{64}", text):
            raise ProofplayError(f"{self.path(number)} is damaged. Restore it from a backup.")
        return bytes.fromhex(text)

    def current(self) -> tuple[int, bytes]:
        """The newest key, and its number."""
        if not (key := self.key(number := self.newest())):
            raise ProofplayError(f"{self.path(number)} cannot be found. Restore it from a backup.")
        return number, key

    def rotate(self) -> int:
        number = self.newest() + 1
        self.home.add_key(self.path(number).name, secrets.token_hex(32).encode())
        return number

    def check_retirable(self, number: int) -> None:
        """The newest always stays, so that no number is ever given to a second key."""
        if number not in (numbers := self.numbers()):
            raise ProofplayError(f"There is no {self.name} key {number}. See `proofplay key list`.")
        if number == numbers[-1]:
            raise ProofplayError(f"Key {number} is the newest. Run `proofplay key rotate {self.name}` first.")

    def retire(self, number: int) -> None:
        self.check_retirable(number)
        name = self.path(number).name
        open_state(self.home).update(
            RETIRED, lambda content: json.dumps(sorted({*parse_retired(content), name})).encode()
        )
        with suppress(OSError):
            self.path(number).unlink()
            sync_folder(self.home.keys)

    def _retired(self) -> frozenset[str]:
        return parse_retired(open_state(self.home).read(RETIRED))
