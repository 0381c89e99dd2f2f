"""How a process that imports should keep its memory, and share its interpreter."""

import ctypes
import gc
import platform
import sys

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # Of mallopt(3).


def prepare_for_batches() -> None:
    """Call it once the modules are loaded, and before any thread has a heap of its own."""
    gc.freeze()  # They live as long as the process. Searching them for garbage costs a tenth of an import.
    gc.set_threshold(50_000)  # A batch's objects are many, and hardly any is in a cycle.
    sys.setswitchinterval(0.0003)  # How long a thread that is back from Arrow or the engine has to wait.
    if platform.libc_ver()[0] == "glibc":
        # Each batch needs what the last has freed, on whichever thread, and in Arrow or NumPy alike.
        pa.set_memory_pool(pa.system_memory_pool())
        for option in ((_M_ARENA_MAX, 1), (_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 256 << 20)):
            ctypes.CDLL(None).mallopt(*option)


def give_back() -> None:
    """Before work in Python's own objects, which cannot use what the batches have freed."""
    pa.default_memory_pool().release_unused()
