"""A disk that can be filled without filling the machine's."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress

import psutil


class SmallDisk:
    """A tmpfs, filled with one large file."""

    fault = "disk full"

    def __init__(self, folder):
        self._ballast = folder / "ballast"

    def fill(self, processes):
        with self._ballast.open("ab") as file, suppress(OSError):
            os.posix_fallocate(file.fileno(), file.tell(), shutil.disk_usage(self._ballast).free)

    def empty(self, processes):
        self._ballast.unlink()


class FileSizeLimit:
    """For a user who may not mount: the kernel refuses every write to a file, with EFBIG for ENOSPC."""

    fault = "disk refusing all writes"

    def fill(self, processes):
        self._limit(processes, 0)

    def empty(self, processes):
        for _ in range(2):  # A process that was being started has inherited the limit.
            self._limit(processes, psutil.RLIM_INFINITY)

    def _limit(self, processes, size):
        for process in processes():
            with suppress(psutil.NoSuchProcess):
                process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))


@contextmanager
def disk_at(folder, megabytes):
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "proofplay-faults", folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        yield FileSizeLimit()
        return
    try:
        yield SmallDisk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
