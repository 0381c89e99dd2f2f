import os

import dagster as dg
import pytest

from proofplay_dagster.defs.drop_folder import drop_folder_sensor, import_drop_folder
from proofplay_dagster.defs.resources import Proofplay
from proofplay_dagster.pipeline.files import drop_folder
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.runs import runner
from proofplay_dagster.warehouse.client import WarehouseUnavailable
from proofplay_dagster_tests.pipeline.files.old_logs import rows, saved


def names(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file() and path.name != ".checked")


def test_the_sensor_imports_files_once_they_are_quiet_and_shelves_them(network, tmp_path, monkeypatch):
    folder = tmp_path / "drop"
    monkeypatch.setenv("PROOFPLAY_DROP_FOLDER", str(folder))
    monkeypatch.setenv("PROOFPLAY_DROP_TYPES", "2=partial, 9=heartbeat")
    saved(folder / "4402/a.log", [*rows(3), *rows(1, "2026-10-05 10:00:00", 4, code=2)])
    saved(folder / "b.log.part", rows(1, "2026-10-05 11:00:00"))
    saved(folder / "notes.txt", b"hello")
    saved(folder / "imported/.checked", b"")  # With no quiet time, a moved file could pass for one that grew.

    with runner.runner(network.warehouse) as jobs:

        def asks():
            with dg.build_sensor_context(jobs.instance, resources={"proofplay": Proofplay()}) as context:
                return isinstance(drop_folder_sensor(context), dg.RunRequest)

        assert not asks()
        monkeypatch.setattr(drop_folder, "QUIET_SECONDS", 0)
        assert asks()
        with pytest.raises(dg.Failure, match=r"notes\.txt: it is not a legacy log"):
            jobs.run(import_drop_folder.name)
        assert not asks()

    network.carry_on()
    assert network.plays_by_reason() == {"billable": 3, "partial": 1}
    assert (names(folder / "imported"), names(folder / "refused")) == (
        ["a.log"],
        ["notes.txt", "notes.txt.why"],
    )


def test_a_file_that_grows_after_it_was_moved_comes_back(tmp_path):
    grown, quiet = (
        saved(tmp_path / "imported/2026-10-05/4402" / name, rows(1)) for name in ("a.log", "b.log")
    )
    for path in (grown, quiet):
        os.utime(path, (0, 0))  # Last written long before it was moved.
    with grown.open("ab") as file:
        file.write(rows(2)[1])
    drop_folder.waiting(tmp_path)
    assert (names(tmp_path / "4402"), names(tmp_path / "imported")) == (["a.log"], ["b.log"])


def test_a_file_stays_until_all_of_it_is_stored(network, tmp_path, monkeypatch):
    monkeypatch.setattr(drop_folder, "QUIET_SECONDS", 0)
    folder, store = tmp_path / "drop", raw.store
    path = saved(folder / "a.log", rows(2))
    saved(folder / "imported/.checked", b"")  # With no quiet time, a moved file could pass for one that grew.

    def failing(*arguments):
        raise WarehouseUnavailable

    def while_it_grows(*arguments):
        saved(path, rows(3))
        return store(*arguments)

    monkeypatch.setattr(raw, "store", failing)
    with pytest.raises(WarehouseUnavailable):
        drop_folder.take(network.warehouse, folder, {})
    monkeypatch.setattr(raw, "store", while_it_grows)
    drop_folder.take(network.warehouse, folder, {})
    assert path.exists()

    monkeypatch.setattr(raw, "store", store)
    drop_folder.take(network.warehouse, folder, {})
    saved(path, rows(1, "2026-10-05 10:00:00", 4))  # The endpoint uses the name again.
    drop_folder.take(network.warehouse, folder, {})
    network.carry_on()
    assert (network.plays_by_reason(), names(folder / "imported")) == ({"billable": 4}, ["a.log", "a.log.1"])
