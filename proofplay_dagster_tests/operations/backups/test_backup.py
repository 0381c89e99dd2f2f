"""Backups to one file, restored into new homes and new databases."""

import json
import stat
import zipfile
from zoneinfo import ZoneInfo

import pytest

from proofplay_dagster.console.accounts import Accounts
from proofplay_dagster.console.links import Links
from proofplay_dagster.console.store import Store
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.operations.backups import archive, snapshot, taking
from proofplay_dagster.operations.corrections import correcting
from proofplay_dagster.operations.corrections.requests import VoidLines
from proofplay_dagster.pipeline.checks import reconciliation
from proofplay_dagster_tests.conftest import with_fresh_path
from proofplay_dagster_tests.network import EXAMPLE, an_upload, example_uploads, plays
from proofplay_dagster_tests.operations.backups.comparing import (
    EXPECTED,
    close,
    contents,
    has_snapshot,
    killed_at,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "backup.zip"


def test_a_lost_machine_comes_back_with_its_invoices_evidence_tokens_and_users(
    network, move, opened, path, tmp_path, monkeypatch
):
    network.run("catalog", "load", EXAMPLE / "catalog")
    network.receive(*example_uploads("october"), an_upload(b"not UTF-8: \xff\xfe\n"))
    network.receive(an_upload(plays(500, "2026-10-05 08:30", boot=77)))
    correcting.apply(network.warehouse, VoidLines("LIFT-1", 77), "ana", "Left on at the workshop")
    october = close(network, "2026-10")
    network.run("invoice", "evidence", "2026-10", "SODA", "--out", tmp_path / "then")
    stolen = network.json("token", "MALL-1")[0]["token"]
    network.run("token", "MALL-1", "--revoke")
    tokens = [row["token"] for row in network.json("token", "LIFT-1", "MALL-1")]
    Accounts(Store(network.home)).add("ana", "editor", "a long password")
    Links(Store(network.home)).make("SODA", 30, "ana")
    (link,) = Links(Store(network.home)).of_order("SODA")
    session = Accounts(Store(network.home)).sign_in("ana", "a long password", "here")
    network.publish(*example_uploads("november"))  # Confirmed to the players, and only in the broker.
    monkeypatch.setattr(snapshot, "PIECE_ROWS", 300)

    assert network.json("backup", path)["last_invoice"] == 3
    settings = move(broker_url=with_fresh_path(network.home.settings.broker_url))
    said = network.run("restore", path).stderr
    new = opened()

    assert contents(new.warehouse) == contents(network.warehouse)
    assert "last invoice is number 3" in said
    assert new.json("invoice", "show", "2026-10") == october
    new.run("invoice", "evidence", "2026-10", "SODA", "--out", tmp_path / "now")
    assert (tmp_path / "now").read_bytes() == (tmp_path / "then").read_bytes()
    assert new.json("verify", tmp_path / "then")["verified"]
    with pytest.raises(ProofplayError, match="--last-number"):
        close(new, "2026-11")
    november = close(new, "2026-11", last_number=6)  # The lost machine issued 4 to 6.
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


def test_imports_go_on_during_the_copy_and_only_the_same_broker_brings_them_back(
    network, move, opened, path, tmp_path
):
    def export():
        before = set(tmp_path.glob("old/*.log"))
        network.run("export", "--format", "legacy", "--flush", "--out", tmp_path / "old")
        return [len(file.read_text().splitlines()) for file in set(tmp_path.glob("old/*.log")) - before]

    def import_meanwhile(_):
        network.receive(an_upload(during), an_upload(before))
        network.warehouse.execute("OPTIMIZE TABLE plays FINAL")
        snapshot.drop_abandoned(network.warehouse)

    before, during = plays(30), plays(20, "2026-10-05 10:00", first_seq=31)
    network.receive(an_upload(before))
    assert export() == [30]
    taking.to_file(network.warehouse, path, import_meanwhile)
    assert export() == [20]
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
    assert (export(), export()) == ([5], [])  # It skips no batch whose number the restore has used again.


def test_a_killed_damaged_or_foreign_file_changes_nothing_and_nothing_is_written_over(
    network, move, opened, path, monkeypatch
):
    network.receive(an_upload(plays(3)))
    token = network.json("token", "LIFT-1")
    killed_at("archive.Writer.add_rows", "backup", path)
    assert (path.exists(), has_snapshot(network)) == (False, True)
    assert "incomplete" in network.run("restore", "--check", f"{path}.partial", exit_code=1).stderr
    snapshot.drop_abandoned(network.warehouse)
    assert not has_snapshot(network)

    monkeypatch.setenv("PROOFPLAY_BROKER_URL", "not a broker")
    assert "lacks any uploads that wait" in network.run("backup", path, exit_code=1).stderr
    assert list(path.parent.glob("*.partial")) == []
    assert "is whole" in network.run("restore", "--check", path).stderr
    with archive.reading(path) as backup:
        assert backup.manifest.tables["plays"].rows == 3
    network.receive(an_upload(plays(4, "2026-10-05 10:00", first_seq=4)))
    assert "already exists" in network.run("backup", path, exit_code=1).stderr
    assert "is not empty" in network.run("restore", path, exit_code=1).stderr

    def refusal():
        return network.run("restore", path, exit_code=1).stderr

    def rewritten(left_out="", **changes):
        with zipfile.ZipFile(path, "w") as file:
            for name, content in (members | {"manifest.json": json.dumps(manifest | changes)}).items():
                if name != left_out:
                    file.writestr(name, content)
        return refusal()

    whole, outlived = path.read_bytes(), {"clickhouse_url": network.home.settings.clickhouse_url}
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    manifest = json.loads(members["manifest.json"])
    settings = move(**outlived)  # The server has outlived the home.
    place = whole.index(members["tables/plays/000000.parquet"]) + 50
    for damaged in (b"", whole[:-1], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
        path.write_bytes(damaged)
        assert "incomplete, damaged" in refusal()
    assert "incomplete, damaged" in rewritten(left_out="tables/plays/000000.parquet")
    assert "from a newer release" in rewritten(migrations=["9999_later"])
    assert "that this release reads" in rewritten(format="proofplay-backup-2")
    assert "that this release reads" in rewritten(files=["secrets/../../elsewhere"])
    path.write_bytes(whole)
    move(**outlived, timezone=ZoneInfo("Asia/Tokyo"))
    assert "Set it to America/Sao_Paulo" in refusal()
    assert not settings.home.exists()

    move(**outlived)
    assert "is not a Proofplay home" in network.run("backup", f"{path}2", exit_code=1).stderr
    assert "--keep-warehouse" in refusal()
    network.run("restore", path, "--keep-warehouse")
    network.run("take-over", "--yes")
    new = opened()
    new.receive(an_upload(plays(1, "2026-10-05 11:00", first_seq=8)))
    assert (new.plays_by_day(), new.json("token", "LIFT-1")) == ({"2026-10-05": 8}, token)
