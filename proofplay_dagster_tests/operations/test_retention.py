import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

from proofplay_dagster.days import DAY_MS, instant, now_ms
from proofplay_dagster.defs import housekeeping
from proofplay_dagster.runs import runner
from proofplay_dagster_tests.network import Line, an_upload, plays


def test_what_is_past_retention_is_deleted_and_said_to_be(network):
    old, recent = (Line(seq, now_ms() - age * DAY_MS) for seq, age in ((1, 40), (2, 1)))
    network.receive(an_upload([old], received=old.start + 60_000))
    network.receive(an_upload([recent]))

    with runner.runner(network.warehouse) as jobs:
        jobs.run("housekeeping")
    network.warehouse.execute("OPTIMIZE TABLE plays FINAL")

    def traced(line):
        (row,) = network.json("trace", "--screen", "LIFT-1", "--at", instant(line.start, UTC).isoformat())
        return row["fate"], row["text"], row["expired"]

    assert traced(recent) == ("accepted", str(recent), None)
    why = "The upload and its text are kept for 35 days. The UUID is kept for a month."
    assert traced(old) == ("accepted", None, why)
    assert "UUIDs expire" in network.run("trace", str(old).split(";")[-1], exit_code=1).stderr
    assert network.books()["accepted"] == 2


def test_dagsters_storage_does_not_grow_with_its_runs(network):
    def size_after_pruning(jobs, first_seq):
        network.publish(an_upload(plays(1, first_seq=first_seq)))
        jobs.run("import_uploads")
        housekeeping.delete_runs(jobs.instance, datetime.now(UTC) + timedelta(days=8))
        folder = network.home.path / "dagster"
        size = Counter(files=sum(path.suffix not in (".db-wal", ".db-shm") for path in folder.rglob("*")))
        for path in folder.rglob("*.db"):
            with closing(sqlite3.connect(path)) as database:
                for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
                    size[table] += database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
        return size

    with runner.runner(network.warehouse) as jobs:
        first, second = (size_after_pruning(jobs, seq) for seq in (1, 2))
    # Dagster has no public way to delete a check's results. Each import leaves two.
    assert second - first == {"asset_check_executions": 2}
