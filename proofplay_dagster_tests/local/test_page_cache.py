import os

import psutil

from proofplay_dagster.local.page_cache import PageCache


def test_a_part_leaves_the_cache_once_and_only_after_the_next_has_come(tmp_path, monkeypatch):
    def advise(descriptor, *_):
        dropped.extend(file.path for file in psutil.Process().open_files() if file.fd == descriptor)

    cache, dropped = PageCache(), []
    monkeypatch.setattr(os, "posix_fadvise", advise, raising=False)
    for part in "abcd":
        (tmp_path / part).mkdir()
        (tmp_path / part / "data.bin").touch()
        cache.after_large_insert(tmp_path)
    assert dropped == [str(tmp_path / part / "data.bin") for part in "bc"]
