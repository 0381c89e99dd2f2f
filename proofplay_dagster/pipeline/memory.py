"""Allocator, garbage collector and thread settings for a process that works on batches of lines."""

import ctypes
import gc
import platform
import sys
from functools import cache

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # Of mallopt(3).


@cache
def prepare_for_batches() -> None:
    """Tune the whole process for good, so call it only when the work on lines is about to begin."""
    gc.freeze()  # They live as long as the process. Searching them for garbage costs a tenth of an import.
    gc.set_threshold(50_000)  # A batch's objects are many, and hardly any is in a cycle.
    sys.setswitchinterval(0.0003)  # How long a thread that is back from Arrow or the engine has to wait.
    if platform.libc_ver()[0] == "glibc":
        # Each batch needs what the last has freed, on whichever thread, and in Arrow or NumPy alike.
        pa.set_memory_pool(pa.system_memory_pool())
        for option in ((_M_ARENA_MAX, 1), (_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 256 << 20)):
            ctypes.CDLL(None).mallopt(*option)


def give_back() -> None:
    """Return freed Arrow memory to the system, since Python's objects cannot reuse it."""
    pa.default_memory_pool().release_unused()
