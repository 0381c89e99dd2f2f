"""Working out the true time, now and for lines that were recorded earlier.

Plays are timed in uptime, which nothing steps. So all that can be wrong is one number for each boot of
the operating system: the base, which is the true time at uptime zero. A `Stamp` is a belief about the
base, with its source. Better evidence from the same boot corrects it, however much later it comes.
"""

from __future__ import annotations

from typing import NamedTuple

from player_agent.host import Host
from player_agent.protocol import MAX_CLOCK_SKEW_MS

# Sources, weakest first. Lines stamped by the first two are not fit to bill.
DOUBTED, WALL, HARDWARE, NTP, SERVER = range(5)
SOURCE_NAMES = ("doubted", "unverified", "hardware", "ntp", "server")

EARLIEST_MS = 1_767_225_600_000  # 2026-01-01. This code did not exist before, whatever a clock says.
_DAY_MS = 86_400_000
_HARDWARE_TRUST_MS = 45 * _DAY_MS
_DRIFT = 500e-6  # More than any working crystal.

# Billing takes a step back of over 1,500 ms for an overlap, so the base moves seldom and by little.
_NOISE_MS = 500
_STEP_MS = 1000


class Stamp(NamedTuple):
    """How some lines got their times."""

    os_boot: str
    base_ms: int
    source: int
    checked_ms: int  # The uptime at which the source last agreed.
    taken_ms: int  # The uptime at which the lines were stamped.
    corrected_ms: int  # What their times add to the system clock's.

    @property
    def is_verified(self) -> bool:
        return self.source > WALL


def judge(stamp: Stamp, evidence: Stamp | None) -> tuple[int, Stamp]:
    """What to add to the lines under `stamp`, given later evidence, and their stamp once it is added."""
    if (
        evidence is None
        or evidence.os_boot != stamp.os_boot
        or not evidence.is_verified
        or (evidence.source, evidence.checked_ms) <= (stamp.source, stamp.checked_ms)
        or stamp.source == DOUBTED
        or (stamp.source == SERVER and stamp.taken_ms <= stamp.checked_ms)
    ):
        return 0, stamp
    error_ms = evidence.base_ms - stamp.base_ms
    elapsed_ms = max(evidence.checked_ms - stamp.checked_ms, 1)
    beyond_drift_ms = abs(error_ms) - _DRIFT * elapsed_ms
    if abs(error_ms) <= _STEP_MS:
        shift_ms = 0
    elif stamp.source == SERVER and beyond_drift_ms > MAX_CLOCK_SKEW_MS:
        # The uptime or the server jumped between two answers, and nothing says on which side these lines are.
        return 0, stamp._replace(source=DOUBTED)
    elif stamp.source == SERVER or (stamp.source == NTP and beyond_drift_ms <= 0):
        # Right at both ends, so the crystal drifted in between. Whole seconds let neighbours share a piece.
        share = min(max((stamp.taken_ms - stamp.checked_ms) / elapsed_ms, 0), 1)
        shift_ms = round(error_ms * share / _STEP_MS) * _STEP_MS
    else:
        shift_ms = error_ms
    return shift_ms, evidence._replace(taken_ms=stamp.taken_ms, corrected_ms=stamp.corrected_ms + shift_ms)


class Clock:
    """The best estimate of the true time at which the machine booted. Not thread-safe.

    `hardware_proven_ms` is when the hardware clock was last seen to be right, or 0. It is the only
    evidence that outlives a reboot, so the caller keeps it on the card.
    """

    def __init__(self, host: Host, hardware_proven_ms: int) -> None:
        self._host = host
        self.hardware_proven_ms = hardware_proven_ms
        self._belief = Stamp(host.os_boot, host.wall_ms() - host.uptime_ms(), WALL, 0, 0, 0)

    def recall(self, stamp: Stamp) -> None:
        """Reuse what an earlier run knew of the time, if the machine has stayed on since."""
        known = self._belief
        is_better = (stamp.source, stamp.checked_ms) > (known.source, known.checked_ms)
        if stamp.os_boot == known.os_boot and is_better:
            self._belief = stamp

    def learn(self, server_ms: int, resolution_ms: int, asked_ms: int, answered_ms: int) -> None:
        """The server's clock showed `server_ms` at some moment between two uptimes."""
        base_ms = self.stamp().base_ms
        nearest_ms = min(max(base_ms, server_ms - answered_ms), server_ms + resolution_ms - asked_ms)
        self._believe(nearest_ms, SERVER, answered_ms)

    def stamp(self) -> Stamp:
        """The stamp for lines recorded up to now."""
        uptime_ms, wall_ms = self._host.uptime_ms(), self._host.wall_ms()
        hardware_ms = self._host.hardware_ms()
        if self._belief.source < SERVER and wall_ms >= EARLIEST_MS and self._host.is_synchronised():
            self._believe(wall_ms - uptime_ms, NTP, uptime_ms)
        elif not self._belief.is_verified:
            # A hardware clock that lost its battery starts again in the past; one that kept it runs on.
            is_kept = (
                hardware_ms is not None
                and self.hardware_proven_ms > 0
                and 0 <= hardware_ms - self.hardware_proven_ms < _HARDWARE_TRUST_MS
                and abs(hardware_ms - wall_ms) <= 2 * _STEP_MS
            )
            self._believe(wall_ms - uptime_ms, HARDWARE if is_kept else WALL, uptime_ms)
        now_ms = self._belief.base_ms + uptime_ms
        if self._belief.source >= NTP and hardware_ms is not None:
            if abs(hardware_ms - now_ms) > MAX_CLOCK_SKEW_MS:
                self.hardware_proven_ms = 0
            elif not 0 <= hardware_ms - self.hardware_proven_ms < _DAY_MS:  # One write a day.
                self.hardware_proven_ms = hardware_ms
        corrected_ms = now_ms - wall_ms
        return self._belief._replace(
            taken_ms=uptime_ms, corrected_ms=corrected_ms if abs(corrected_ms) > _STEP_MS else 0
        )

    def _believe(self, base_ms: int, source: int, uptime_ms: int) -> None:
        if abs(base_ms - self._belief.base_ms) <= _NOISE_MS:
            base_ms = self._belief.base_ms
        self._belief = Stamp(self._belief.os_boot, base_ms, source, uptime_ms, uptime_ms, 0)
