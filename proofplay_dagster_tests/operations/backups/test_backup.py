"""Backups of a network with a history, restored into new homes and new databases."""

import json
import stat
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest

from proofplay_dagster.console.accounts import Accounts
from proofplay_dagster.console.links import Links
from proofplay_dagster.console.store import Store
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.operations.backups import archive, snapshot, taking
from proofplay_dagster.operations.corrections import correcting
from proofplay_dagster.operations.corrections.requests import VoidLines
from proofplay_dagster.pipeline.checks import reconciliation
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.conftest import with_fresh_path
from proofplay_dagster_tests.network import EXAMPLE, Network, an_upload, example_uploads, plays

EXPECTED = json.loads((EXAMPLE / "expected.json").read_text())


@pytest.fixture
def move(network, tmp_path, monkeypatch):
    """Points the commands at a new home and a new database, without making either."""

    def to(name="new", **changes):
        fresh = {
            "home": tmp_path / name,
            "clickhouse_url": with_fresh_path(network.home.settings.clickhouse_url),
        }
        settings = replace(network.home.settings, **fresh | changes)
        for variable, value in settings.variables().items():
            monkeypatch.setenv(variable, value)
        return settings

    return to


@pytest.fixture
def opened():
    """The network that the commands now point at."""
    with ExitStack() as stack:
        yield lambda: Network(stack.enter_context(open_warehouse()))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "backup.zip"


def contents(warehouse):
    """Every row of every table, as merges would leave it."""
    rows = {}
    for table in snapshot.tables(warehouse):
        engine = "SELECT engine FROM system.tables WHERE database = currentDatabase() AND name = {t:String}"
        final = "" if warehouse.value(engine, t=table).removeprefix("Replicated") == "MergeTree" else "FINAL"
        counted = "WHERE plays != 0" if table == "summaries" else ""  # Sums of zero go at some merge.
        sql = f"SELECT hex(toString(tuple(*))) AS row FROM {table} {final} {counted} ORDER BY row"
        rows[table] = warehouse.query(sql)["row"].to_pylist()
    return rows


def has_snapshot(network):
    sql = "SELECT count() FROM system.databases WHERE startsWith(name, {name:String})"
    return network.warehouse.value(sql, name=network.warehouse.database) > 1


def killed_at(function, *arguments):
    """Run a command in a process that is killed just after its first call of `function`."""
    module, owner, name = function.rsplit(".", 2)
    script = (
        f"import os; from {module} import {owner} as owner; real = owner.{name}\n"
        f"owner.{name} = lambda *a, **k: (real(*a, **k), os.kill(os.getpid(), 9))\n"
        "from proofplay_dagster.cli.main import main; main()"
    )
    assert subprocess.run([sys.executable, "-c", script, *arguments], check=False).returncode == -9


def test_a_lost_machine_comes_back_with_its_invoices_evidence_tokens_and_users(
    network, move, opened, path, tmp_path, monkeypatch
):
    network.run("catalog", "load", EXAMPLE / "catalog")
    network.receive(*example_uploads("october"), an_upload(b"not UTF-8: \xff\xfe\n"))
    network.receive(an_upload(plays(500, "2026-10-05 08:30", boot=77)))
    correcting.apply(network.warehouse, VoidLines("LIFT-1", 77), "ana", "Left on at the workshop")
    october = network.json("invoice", "close", "2026-10")
    network.run("invoice", "evidence", "2026-10", "SODA", "--out", tmp_path / "then")
    stolen = network.json("token", "MALL-1")[0]["token"]
    network.run("token", "MALL-1", "--revoke")
    tokens = [row["token"] for row in network.json("token", "LIFT-1", "MALL-1")]
    Accounts(Store(network.home)).add("ana", "editor", "a long password")
    Links(Store(network.home)).make("SODA", 30, "ana")
    (link,) = Links(Store(network.home)).of_order("SODA")
    session = Accounts(Store(network.home)).sign_in("ana", "a long password", "here")
    network.publish(*example_uploads("november"))  # Confirmed to the players, and only in the broker.
    monkeypatch.setattr(snapshot, "PIECE_ROWS", 16)

    assert network.json("backup", path)["last_invoice"] == 3
    settings = move(broker_url=with_fresh_path(network.home.settings.broker_url), clickhouse_url=None)
    said = network.run("restore", path).stderr
    new = opened()

    assert contents(new.warehouse) == contents(network.warehouse)
    assert "last invoice is number 3" in said
    assert new.json("invoice", "show", "2026-10") == october
    new.run("invoice", "evidence", "2026-10", "SODA", "--out", tmp_path / "now")
    assert (tmp_path / "now").read_bytes() == (tmp_path / "then").read_bytes()
    assert new.json("verify", tmp_path / "then")["verified"]
    assert "--last-number" in new.run("invoice", "close", "2026-11", exit_code=1).stderr
    november = new.json("invoice", "close", "2026-11", "--last-number", 6)  # The lost machine issued 4 to 6.
    assert [row["total"] for row in november] == [row["total"] for row in EXPECTED["november"]["invoices"]]
    assert [row["number"] for row in november] == [7, 8, 9]
    assert new.json("reconcile").items() >= {"balanced": True, "voided": 500}.items()
    assert list(map(Tokens(new.home).holder, [*tokens, stolen])) == [("LIFT-1", 1), ("MALL-1", 1), None]
    assert Accounts(Store(new.home)).sign_in("ana", "a long password", "here")
    assert Accounts(Store(new.home)).holder(session) is None
    new.run("link", "confirm", link["id"], "mistyped", exit_code=1)
    assert Links(Store(new.home)).find(link["token"]) is None
    assert [row["id"] for row in new.json("link", "held")] == [link["id"]]
    new.run("link", "confirm", link["id"])
    assert Links(Store(new.home)).find(link["token"])["order_id"] == "SODA"
    private = [path, settings.home, *settings.home.glob("secrets/*"), *settings.home.glob("console/*")]
    assert {stat.S_IMODE(each.stat().st_mode) for each in private} == {0o600, 0o700}
    assert not has_snapshot(network)


def test_imports_go_on_during_the_copy_and_the_same_broker_brings_them_back(network, move, opened, path):
    before, during = plays(30), plays(20, "2026-10-05 10:00", first_seq=31)
    network.receive(an_upload(before))

    def import_meanwhile(_):
        network.receive(an_upload(during), an_upload(before))
        network.warehouse.execute("OPTIMIZE TABLE plays FINAL")
        snapshot.drop_abandoned(network.warehouse)

    taking.back_up(network.home.settings, path, import_meanwhile)
    move()
    network.run("restore", path)
    new = opened()

    assert (new.plays_by_day(), new.books()["received"]) == ({"2026-10-05": 30}, 30)
    new.catch_up()
    assert new.plays_by_day() == network.plays_by_day() == {"2026-10-05": 50}
    assert new.books() == network.books()

    move("another", broker_url=with_fresh_path(network.home.settings.broker_url))
    network.run("restore", path)
    without_broker = opened()
    without_broker.receive(an_upload(plays(5, "2026-10-05 11:00", first_seq=51)))
    assert without_broker.plays_by_day() == {"2026-10-05": 35}
    assert reconciliation.losses(without_broker.warehouse)["recreated_topics"] == 1


def test_a_legacy_export_skips_no_play_of_a_batch_whose_number_a_restore_has_reused(
    network, move, opened, path, tmp_path
):
    def export():
        before = set(tmp_path.glob("old/*.log"))
        network.run("export", "--format", "legacy", "--flush", "--out", tmp_path / "old")
        return [len(file.read_text().splitlines()) for file in set(tmp_path.glob("old/*.log")) - before]

    network.receive(an_upload(plays(3)))
    network.run("backup", path)
    assert export() == [3]
    network.receive(an_upload(plays(4, "2026-10-05 10:00", first_seq=4)))
    assert export() == [4]

    move(broker_url=with_fresh_path(network.home.settings.broker_url))
    network.run("restore", path)
    opened().receive(an_upload(plays(5, "2026-10-05 11:00", first_seq=8)))
    assert (export(), export()) == ([5], [])


def test_a_killed_backup_or_restore_is_never_taken_for_a_whole_one(network, move, opened, path):
    network.receive(an_upload(plays(30)))
    killed_at("proofplay_dagster.operations.backups.archive.Writer.add_rows", "backup", path)
    assert (path.exists(), has_snapshot(network)) == (False, True)
    assert "incomplete" in network.run("restore", "--check", f"{path}.partial", exit_code=1).stderr
    snapshot.drop_abandoned(network.warehouse)
    assert not has_snapshot(network)
    network.run("backup", path)
    assert list(path.parent.glob("*.partial")) == []

    move()
    killed_at("proofplay_dagster.operations.backups.restoring._fill", "restore", path)
    assert "has not finished" in network.run("token", "LIFT-1", exit_code=1).stderr
    network.run("restore", path)
    assert contents(opened().warehouse) == contents(network.warehouse)


def test_a_damaged_or_foreign_backup_changes_nothing(network, move, path):
    network.receive(an_upload(plays(30)))
    network.run("backup", path)
    assert "is whole" in network.run("restore", "--check", path).stderr
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    manifest = json.loads(members["manifest.json"])
    settings = move()

    def refusal():
        return network.run("restore", path, exit_code=1).stderr

    def rewritten(left_out="", **changes):
        with zipfile.ZipFile(path, "w") as file:
            for name, content in (members | {"manifest.json": json.dumps(manifest | changes)}).items():
                if name != left_out:
                    file.writestr(name, content)
        return refusal()

    place = whole.index(members["tables/plays/000000.parquet"]) + 50
    for damaged in (b"", whole[:-1], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
        path.write_bytes(damaged)
        assert "incomplete, damaged" in refusal()
    assert "incomplete, damaged" in rewritten(left_out="tables/plays/000000.parquet")
    assert "from a newer release" in rewritten(migrations=["9999_later"])
    assert "that this release reads" in rewritten(format="proofplay-backup-2")
    assert "that this release reads" in rewritten(files=["secrets/../../elsewhere"])
    path.write_bytes(whole)
    move(timezone=ZoneInfo("Asia/Tokyo"))
    assert "Set it to America/Sao_Paulo" in refusal()
    assert not settings.home.exists()


def test_nothing_is_written_over(network, move, opened, path):
    network.receive(an_upload(plays(3)))
    token = network.json("token", "LIFT-1")
    network.run("backup", path)
    network.receive(an_upload(plays(4, "2026-10-05 10:00", first_seq=4)))
    assert "already exists" in network.run("backup", path, exit_code=1).stderr
    assert "is not empty" in network.run("restore", path, exit_code=1).stderr

    move(clickhouse_url=network.home.settings.clickhouse_url)  # The server has outlived the home.
    assert "is not a Proofplay home" in network.run("backup", f"{path}2", exit_code=1).stderr
    assert "--keep-warehouse" in network.run("restore", path, exit_code=1).stderr
    network.run("restore", path, "--keep-warehouse")
    network.run("take-over", "--yes")
    new = opened()
    new.receive(an_upload(plays(1, "2026-10-05 11:00", first_seq=8)))
    assert (new.plays_by_day(), new.json("token", "LIFT-1")) == ({"2026-10-05": 8}, token)


def test_a_broker_that_cannot_be_read_gives_a_backup_and_an_error(network, path, monkeypatch):
    network.receive(an_upload(plays(3)))
    monkeypatch.setenv("PROOFPLAY_BROKER_URL", "not a broker")
    assert "lacks any uploads that wait" in network.run("backup", path, exit_code=1).stderr
    with archive.reading(path) as backup:
        assert backup.manifest.tables["plays"].rows == 3
