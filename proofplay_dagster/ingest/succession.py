"""Which of a screen's players is the current one, and when each earlier one was replaced.

A player is known by the instant at which it enrolled, which its token carries. One whose token was placed
by hand, before the screen's first enrolment, has the instant 0.
"""

import json
from dataclasses import dataclass, field

from proofplay_dagster.errors import ProofplayError

DOCUMENT = "state/enrolments.json"


@dataclass
class Succession:
    enrolled: dict[str, list[int]] = field(default_factory=dict)  # By screen, oldest first.
    undone: dict[str, list[int]] = field(default_factory=dict)

    @classmethod
    def parse(cls, content: bytes | None) -> "Succession":
        """A damaged document is an error: it would give replaced players their rights back."""
        try:
            return cls() if content is None else cls(**json.loads(content))
        except (ValueError, TypeError):
            raise ProofplayError(f"{DOCUMENT} is damaged. Restore it from a backup.") from None

    def encode(self) -> bytes:
        return json.dumps(vars(self), separators=(",", ":")).encode()

    def current(self, screen_id: str) -> int:
        return max(self.enrolled.get(screen_id, ()), default=0)

    def next_instant(self, screen_id: str, now_ms: int) -> int:
        """Later than every other of the screen's, even on an endpoint whose clock is a little behind."""
        return max(
            now_ms, self.current(screen_id) + 1, *(each + 1 for each in self.undone.get(screen_id, ()))
        )

    def replaced_ms(self, screen_id: str, enrolled_ms: int) -> int | None:
        """From when this player has no right to plays. One whose enrolment was undone never had any."""
        if enrolled_ms in self.undone.get(screen_id, ()):
            return enrolled_ms
        return next((later for later in self.enrolled.get(screen_id, ()) if later > enrolled_ms), None)

    def add(self, screen_id: str, enrolled_ms: int) -> None:
        if enrolled_ms not in self.undone.get(screen_id, ()):
            self.enrolled[screen_id] = sorted({*self.enrolled.get(screen_id, ()), enrolled_ms})

    def undo(self, screen_id: str, enrolled_ms: int) -> None:
        self.enrolled[screen_id].remove(enrolled_ms)
        self.undone.setdefault(screen_id, []).append(enrolled_ms)
