"""The programs that some tests need and pip cannot install."""

import os
import shutil
from pathlib import Path

import pytest

REQUIRE = "PROOFPLAY_TEST_REQUIRE_PROGRAMS"
CONDA = Path.home() / ".cache/proofplay-tests/bin"  # Where `.ci/conda-packages` installs.


def find(package, *names, folders=None, installer=".ci/system-packages"):
    """The path of the first of `names` that is in `folders`, or on PATH.

    Without one the test is skipped, unless the variable `REQUIRE` is set, as it is in CI. Then it fails.
    """
    search_path = os.pathsep.join(map(str, os.get_exec_path() if folders is None else folders))
    for name in names:
        if path := shutil.which(name, path=search_path):
            return path
    stop = pytest.fail if os.environ.get(REQUIRE) else pytest.skip
    return stop(f"{package} is not installed. `{installer}` installs it.")
