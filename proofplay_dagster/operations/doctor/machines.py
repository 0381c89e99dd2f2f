"""The clocks and the disks, of this machine and of its servers."""

import time
from collections.abc import Callable

from proofplay_dagster.operations.doctor.findings import Finding

NOTED_SECONDS = 2.0
UNSAFE_SECONDS = 300.0
LOW_BYTES = 5_000_000_000
LOW_SHARE = 0.1


def clock(server: str, read_seconds: Callable[[], float]) -> Finding:
    """Compare a server's clock with this machine's, allowing for the time that the question takes."""
    before, answer, after = time.time(), read_seconds(), time.time()
    apart = max(before - answer, answer - after, 0)
    if apart < NOTED_SECONDS:
        return Finding("clocks", "ok", f"{server}'s clock agrees with this machine's.")
    return Finding(
        "clocks",
        "unsafe" if apart >= UNSAFE_SECONDS else "warning",
        f"{server}'s clock is {apart:,.0f} seconds from this machine's. Players' clocks are judged against "
        "ours, so a wrong one moves plays. Run a time service on both.",
    )


def disk(name: str, free_bytes: int, total_bytes: int) -> Finding:
    room = f"{name} has {free_bytes / 1e9:,.1f} GB free, of {total_bytes / 1e9:,.1f}."
    if free_bytes < max(LOW_BYTES, total_bytes * LOW_SHARE):
        return Finding("disk", "warning", f"{room} Make room, because a full disk stops the import.")
    return Finding("disk", "ok", room)
