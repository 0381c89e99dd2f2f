"""Every version of the billable rule, for one order's airings on one screen and day.

The warehouse states the rule in SQL, for billions of lines. Property tests hold the two to each other.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from proofplay_verify.contracts import Item
from proofplay_verify.opening import ALWAYS

# The version of the verdict and the pricing together. Watermarks, closes and evidence record it.
# Raise it whenever the same lines and catalogue would give another figure, and keep the old rule runnable.
RULES = 2
FIRST_RULES = 1

WHOLE_SECONDS = ("legacy", "xibo")  # The sources whose durations have no milliseconds.
_FIRST_WHOLE_SECONDS = ("legacy", "xibo")

_NOT_TAKEN = math.inf


class Takes(NamedTuple):
    """The length that an item asks of a content, and whether it has a row of its own for it."""

    spot_ms: float
    is_own: bool = False


class Setting(NamedTuple):
    """All that the rule knows of a screen at some moment."""

    is_listed: bool
    is_open: bool
    booked: frozenset[int]  # The items that may run on the screen.
    timely: frozenset[int]  # The items whose daypart has the moment.


class Rule(NamedTuple):
    """The rule for one order on one day."""

    version: int
    is_listed: bool
    items: Sequence[Item]  # Those in flight.
    creatives: dict[int, dict[str, Takes]]  # By item and content. An item that is not here takes anything.

    def judge(
        self, setting: Setting, kind: str, content_id: str, source: str, duration_ms: int
    ) -> tuple[str, int]:
        """The verdict, overlaps apart, and the item that takes the airing or comes nearest, or 0."""
        whole_seconds = _FIRST_WHOLE_SECONDS if self.version == FIRST_RULES else WHOLE_SECONDS
        reached_ms = duration_ms + (1000 if source in whole_seconds else 500)
        takes = {item.item: self._takes(item, content_id) for item in self.items if self.is_listed}
        booked = setting.booked.intersection(takes)
        timely = booked & setting.timely
        taking = {item for item in timely if takes[item].spot_ms != _NOT_TAKEN}
        reached = {item for item in taking if takes[item].spot_ms <= reached_ms}
        faults = {
            "partial": kind == "partial",
            "unknown_order": not self.is_listed,
            "unknown_screen": not setting.is_listed,
            "outside_flight": not takes,
            "not_booked": not booked,
            "closed_hours": not setting.is_open,
            "outside_daypart": not timely,
            "wrong_creative": not taking,
            "short": not reached,
        }
        nearest = reached or taking or timely or booked or takes
        ranks = [
            (
                takes[item.item].is_own,
                takes[item.item].spot_ms,
                item.has_own_bookings,
                item.daypart != ALWAYS,
                -item.item,
            )
            for item in self.items
            if item.item in nearest
        ]
        verdict = next((reason for reason, applies in faults.items() if applies), "billable")
        return verdict, -max(ranks)[-1] if ranks else 0

    def tolerated_overlap_ms(self, duration_ms: int) -> int:
        return 1500 if self.version == FIRST_RULES else min(duration_ms // 3, 1500)

    def _takes(self, item: Item, content_id: str) -> Takes:
        if item.item in self.creatives:
            return self.creatives[item.item].get(content_id, Takes(_NOT_TAKEN))
        return Takes(item.spot_ms)
