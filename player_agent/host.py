"""What the machine can tell about the time. The simulator puts a virtual machine in its place."""

from __future__ import annotations

import ctypes
import os
import sys
import time
from pathlib import Path
from typing import Protocol

_UPTIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_LIBC = ctypes.CDLL(None)
_TIME_ERROR = 5  # What adjtimex(2) returns while no time service vouches for the clock.


class Host(Protocol):
    os_boot: str  # Twelve hex digits. Uptimes can be compared only under the same one.

    def uptime_ms(self) -> int:
        """A clock that is never stepped, and that runs on through a suspend."""

    def wall_ms(self) -> int:
        """The system clock, which may say anything."""

    def is_synchronised(self) -> bool:
        """Whether a time service is steering the system clock now."""

    def hardware_ms(self) -> int | None:
        """The hardware clock, where the board has one."""


class ThisHost:
    def __init__(self) -> None:
        try:
            self.os_boot = Path("/proc/sys/kernel/random/boot_id").read_text("ascii").strip()[-12:]
        except OSError:
            self.os_boot = os.urandom(6).hex()  # Safe: each run then counts as a reboot.

    def uptime_ms(self) -> int:
        return time.clock_gettime_ns(_UPTIME) // 1_000_000

    def wall_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def is_synchronised(self) -> bool:
        timex = ctypes.create_string_buffer(512)  # All zeroes asks, and changes nothing.
        return sys.platform == "linux" and 0 <= int(_LIBC.adjtimex(timex)) < _TIME_ERROR

    def hardware_ms(self) -> int | None:
        try:
            return int(Path("/sys/class/rtc/rtc0/since_epoch").read_bytes()) * 1000
        except (OSError, ValueError):
            return None
