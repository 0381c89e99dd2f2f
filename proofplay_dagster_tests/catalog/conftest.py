from itertools import count

import pytest


@pytest.fixture
def write(tmp_path):
    """Writes files, as in `write(orders="…")`, into a new folder, and returns the folder."""
    numbers = count()

    def write(**files):
        folder = tmp_path / f"files-{next(numbers)}"
        folder.mkdir()
        for name, content in files.items():
            (folder / f"{name}.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder

    return write
