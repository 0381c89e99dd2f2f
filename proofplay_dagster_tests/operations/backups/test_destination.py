"""Incremental backups to a real S3 server and to a folder, and what a restore from them remembers."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from proofplay_dagster import days
from proofplay_dagster.console.accounts import Accounts
from proofplay_dagster.console.links import Links
from proofplay_dagster.console.store import Store
from proofplay_dagster.definitions import defs
from proofplay_dagster.defs import backups
from proofplay_dagster.defs.resources import Proofplay
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.operations.alerts import watches
from proofplay_dagster.operations.backups import (
    drill,
    encryption,
    incremental,
    latest,
    part_files,
    retention,
    snapshot,
    taking,
)
from proofplay_dagster.operations.backups.destination import open_destination
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing
from proofplay_dagster.runs import runner
from proofplay_dagster.settings import Settings
from proofplay_dagster.storage import open_storage
from proofplay_dagster_tests.network import EXAMPLE, Network, an_upload, plays
from proofplay_dagster_tests.operations.backups.comparing import (
    close,
    contents,
    has_snapshot,
    killed_at,
)
from proofplay_dagster_tests.production.postgres import postgres

KEY = "WQPLGLH-5K4YIPW-5POVSRE-POQFT55-ZU3MYIY-RKOVMAE-BYNNGPB-VWNTTQM"
MAIL_URL = "mailto://127.0.0.1:9?from=proof@example.com"  # Nothing is sent.


def alerts(home):
    return {alert.subject: alert.text for alert in watches.backup(home)}


def sense(instance):
    with dg.build_sensor_context(instance, resources={"proofplay": Proofplay()}) as context:
        return backups.backup_sensor(context)


def run(schedule, instance=None):
    with dg.build_schedule_context(resources={"proofplay": Proofplay()}) as context:
        assert isinstance(schedule(context), dg.RunRequest)
    return defs.resolve_job_def(schedule.job_name).execute_in_process(instance=instance, raise_on_error=False)


@pytest.mark.timeout(900)
def test_a_restore_from_a_bucket_forgets_no_close_and_no_revocation(
    network, bucket_url, point_at, move, opened, monkeypatch
):
    shared = {"backup_url": bucket_url, "backup_key": KEY, "mail_url": MAIL_URL}
    old, bucket = point_at(network.home.settings, **shared), open_storage(bucket_url, "")
    network, instance = Network(replace(network.warehouse, home=Home(old))), dg.DagsterInstance.ephemeral()
    assert "nothing to back up" in sense(instance).skip_message
    network.run("catalog", "load", EXAMPLE / "catalog")
    network.receive(an_upload(plays(30)))
    stolen, kept = (row["token"] for row in network.json("token", "MALL-1", "LIFT-1"))
    accounts, links = Accounts(Store(network.home)), Links(Store(network.home))
    for name in ("ana", "left"):
        accounts.add(name, "editor", "a long password")
        links.make("SODA", 30, name)
        network.run("mail", "add", f"{name}@example.com", "--morning-check")
        network.run("api-key", "add", name, "--role", "viewer")

    killed_at("destination.Destination.write", "backup", call=8)
    begun = bucket.sizes("parts")
    assert begun and network.json("backup", "--list") == []
    written = {name: bucket.read(name) for name in begun}
    assert isinstance(sense(instance), dg.RunRequest) and run(backups.nightly_backup, instance).success
    assert isinstance(sense(instance), dg.SkipReason) and not has_snapshot(network)
    assert written == {name: bucket.read(name) for name in begun}  # A second copy would have another nonce.

    monkeypatch.setattr(runner, "sync", lambda *_: network.catch_up())  # Dagster's storage takes seconds.
    monkeypatch.setattr(runner, "record_close", lambda *_: None)
    october = [(row["number"], row["total"]) for row in network.json("invoice", "close", "2026-10")]
    last = len(october)
    first, after_close = network.json("backup", "--list")
    assert (first["last_invoice"], after_close["last_invoice"]) == (0, last)
    assert any(float(total) for _, total in october)
    backed_up = contents(network.warehouse, but=["subscriptions"])
    (leaked,) = (link for link in links.of_order("SODA") if link["author"] == "left")
    links.revoke(leaked["id"], "ana")  # As the console does, with no command after it.
    sense(instance)
    assert b"link_revoke" in latest.load(open_destination(old))[0].files["console/console.sqlite"]
    network.run("token", "MALL-1", "--revoke")
    network.run("user", "remove", "left")
    network.run("api-key", "revoke", "left")
    network.run("mail", "stop", "left@example.com", "--morning-check")
    everything = b"".join(map(bucket.read, bucket.sizes()))
    secret = (old.home / "secrets/tokens-1").read_bytes()
    assert not any(text in everything for text in (secret, b"LIFT-1", b"example.com", b"PAR1\x15"))

    def check_access(new):
        assert [bool(Tokens(new.home).holder(token)) for token in (stolen, kept)] == [False, True]
        assert [row["name"] for row in new.json("user", "list")] == ["ana"]
        assert [row["address"] for row in new.json("mail", "list")] == ["ana@example.com"]
        assert [row["author"] for row in new.json("link", "held")] == ["ana"]
        assert Store(new.home).run("SELECT name, held FROM api_keys") == [{"name": "ana", "held": 1}]

    with postgres() as postgres_url:  # The machine is lost, and its successor keeps its state there.
        shared |= {"postgres_url": postgres_url, "keys_folder": old.home.with_name("keys")}
        settings = move(**shared)
        for key, refusal in ((encryption.new_key(), "have another key"), (KEY[:-1], "is mistyped")):
            point_at(settings, backup_key=key)
            assert refusal in network.run("restore", exit_code=1).stderr
        point_at(settings)
        killed_at("filling.replace", "restore", call=20)
        assert "has not finished" in network.run("token", "LIFT-1", exit_code=1).stderr
        assert "backup --take-over" in network.run("restore").stderr
        check_access(new := opened())
        assert contents(new.warehouse, but=["subscriptions"]) == backed_up

        assert "of another home" in new.run("backup", exit_code=1).stderr
        assert "not backed up yet" in new.run("link", "confirm", "--all").stderr
        assert "--take-over" in alerts(new.home)["backup"]
        new.run("backup", "--take-over")
        assert alerts(new.home) == {}
        point_at(old)
        assert "of another home" in network.run("backup", exit_code=1).stderr

        move("later", **shared)  # Now the warehouse is lost, and its last backup is not trusted.
        assert "--keep-state" in network.run("restore", exit_code=1).stderr
        said = network.run("restore", "--keep-state", "--from", first["name"]).stderr
        later = opened()
        assert f"Invoices up to number {last} were issued" in said and later.json("link", "held") == []
        assert [row["address"] for row in later.json("mail", "list")] == ["ana@example.com"]
        assert "of another warehouse" in later.run("backup", exit_code=1).stderr
        with pytest.raises(ProofplayError, match=f"at least {last}"):
            close(later, "2026-10", last_number=last - 1)
        again = close(later, "2026-10", last_number=last)
        assert [(row["number"], row["total"]) for row in again] == [
            (number + last, total) for number, total in october
        ]


@pytest.mark.timeout(900)
def test_the_embedded_engine_copies_each_part_once_and_its_drill_finds_damage(
    network, point_at, move, opened, tmp_path, monkeypatch
):
    (folder := tmp_path / "backups").mkdir()
    shared = {"backup_url": str(folder), "backup_key": KEY, "backup_days": 1, "backup_months": 1}
    settings = move("embedded", clickhouse_url=None, **shared)
    monkeypatch.setattr(part_files, "PIECE_BYTES", 8000)
    Home.open(settings)
    live, destination = opened(), open_destination(settings)

    def pieces(table):
        return {path.name for path in folder.glob(f"parts/{table}/*")}

    live.run("catalog", "load", EXAMPLE / "catalog")
    live.warehouse.execute("SYSTEM STOP MERGES")
    live.receive(an_upload(plays(2000)))
    live.run("backup")
    monday = pieces("plays")
    live.receive(an_upload(plays(7, "2026-10-06 09:00", first_seq=2001)))
    live.receive(an_upload(plays(5, "2026-10-06 10:00", first_seq=2008)))
    second = live.json("backup")
    tuesday = pieces("plays") - monday
    assert len(monday) > 1 and len(tuesday) == 2 and live.json("backup")["bytes"] == 0

    live.warehouse.execute("SYSTEM START MERGES")
    day = live.warehouse.value("SELECT max(_partition_id) FROM plays")
    live.warehouse.execute(f"OPTIMIZE TABLE plays PARTITION ID '{day}' FINAL")
    with monkeypatch.context() as later:
        then = days.now_ms() + 40 * days.DAY_MS
        later.setattr(days, "now_ms", lambda: then)
        assert alerts(live.home).keys() == {"", "drill"}
        newest = live.json("backup")["name"]
    assert destination.backups() == [newest] and second["name"] < newest
    assert not tuesday & pieces("plays") and "is whole" in live.run("restore", "--check").stderr

    rotten = max(folder.glob("parts/catalog_orders/*"))
    rotten.write_bytes(rotten.read_bytes()[:-1])
    assert "--from" in live.run("restore", "--check", exit_code=1).stderr
    assert not run(backups.weekly_drill).success and rotten.name in alerts(live.home)["drill"]
    assert live.json("backup", "--drill")["lines"] == 2012
    assert alerts(live.home) == {} and not list(settings.home.glob("scratch*"))

    # A backup of an older release, whose table had fewer columns, goes to a server.
    live.warehouse.execute("ALTER TABLE raw_batches DROP COLUMN import_id")
    live.warehouse.execute(
        "ALTER TABLE migrations DELETE WHERE name LIKE '0013%' SETTINGS mutations_sync = 2"
    )
    taking.to_destination(live.warehouse)
    move("on-a-server", **shared)
    live.run("restore")
    restored, changed = opened(), ["migrations", "raw_batches"]
    assert contents(restored.warehouse, but=changed) == contents(live.warehouse, but=changed)
    assert restored.books()["received"] == 2012

    live.warehouse.execute("ALTER TABLE plays DELETE WHERE seq = 2001 SETTINGS mutations_sync = 2")
    backup = incremental.Reader(destination)
    assert list(drill.differences(backup, restored.warehouse, live.warehouse))[:1] == [
        "Its lines of 2026-10-06 differ from the warehouse's."
    ]

    shutil.rmtree(folder)  # As if its disk were no longer mounted.
    point_at(settings)
    assert "not backed up yet" in network.run("key", "rotate", "tokens").stderr
    assert "mount it" in alerts(live.home)["access"] and not folder.exists()


def test_a_partition_that_is_replaced_while_the_links_are_made_is_not_lost(network):
    network.receive(an_upload(plays(3)), an_upload(plays(4, "2026-10-06 09:00", first_seq=4)))
    pending = [datetime(2026, 10, 6, tzinfo=UTC).date()]

    def is_stored(part):
        if part.table == "summaries" and part.partition.startswith("20261006"):
            while pending:
                summarizing.recalculate(network.warehouse, pending.pop(), Stopwatch())
            return False
        return True

    with snapshot.taken(network.warehouse, is_stored) as frozen:
        rows = [row for piece in frozen.rows("summaries") for row in piece.to_pylist()]
    editions = network.warehouse.rows("SELECT DISTINCT day, edition FROM summary_marks")
    assert not pending and {(row["day"], row["edition"]) for row in rows} >= {
        (*e.values(),) for e in editions
    }


def test_the_rule_keeps_a_day_of_backups_and_the_last_of_each_day_and_month():
    def kept(*times):
        names = [f"{number:06}-{time:%Y%m%dT%H%M%SZ}" for number, time in enumerate(times)]
        chosen = retention.kept(names, Settings(backup_days=3, backup_months=2))
        return [f"{time:%Y-%m-%d %H}" for name, time in zip(names, times, strict=True) if name in chosen]

    times = [datetime(2026, 9, 1, 7, tzinfo=UTC) + timedelta(hours=12 * step) for step in range(139)]
    due = ["2026-10-31 19", "2026-11-07 19", "2026-11-08 19", "2026-11-09 07"]
    assert kept(*times) == due
    assert kept(*times, times[-1] + timedelta(hours=1)) == [*due, "2026-11-09 08"]
    assert kept(*times, datetime(2040, 1, 1, 7, tzinfo=UTC)) == [*due[2:], "2040-01-01 07"]


def test_a_key_survives_being_copied_by_hand_and_no_typo_passes_for_one():
    file = encryption.Key(KEY).encrypt("books", b"text")
    assert (
        encryption.Key(f" {KEY.lower().replace('-', ' ').replace('o', '0')}\n").decrypt("books", file, "")
        == b"text"
    )
    for name, content in (("access", file), ("books", file[:-1]), ("books", file[:0])):
        with pytest.raises(encryption.Damaged):
            encryption.Key(KEY).decrypt(name, content, "")
    typos = [f"{KEY[:at]}{'AB'[KEY[at] == 'A']}{KEY[at + 1 :]}" for at in range(len(KEY))]
    for text in (*typos, "a password", "é" * 56, KEY[8:]):
        with pytest.raises(ProofplayError, match="mistyped"):
            encryption.Key(text)
