"""The worked month, through the broker, Dagster and the commands."""

import csv
import getpass
import json

from proofplay_dagster.defs import invoices
from proofplay_dagster.gaps import mapping
from proofplay_dagster.runs import runner
from proofplay_dagster_tests.network import EXAMPLE, an_upload, example_uploads, plays

EXPECTED = json.loads((EXAMPLE / "expected.json").read_text())


def figures(rows):
    return [{name: row[name] for name in EXPECTED["october"]["invoices"][0]} for row in rows]


def test_example_comes_out_to_the_cent(network, tmp_path):
    network.run("catalog", "load", EXAMPLE / "catalog")
    network.publish(*example_uploads("october"))

    october = network.json("invoice", "close", "2026-10")
    network.run("invoice", "evidence", "2026-10", "GYM", "--out", tmp_path / "then")
    network.receive(*example_uploads("november"))
    previewed = network.json("invoice", "preview", "2026-11")
    november = network.json("invoice", "close", "2026-11")

    assert figures(october) == EXPECTED["october"]["invoices"]
    assert figures(november) == EXPECTED["november"]["invoices"]
    assert previewed == [row | {"number": None} for row in november]
    assert [row["number"] for row in october + november] == [1, 2, 3, 4, 5, 6]
    by_eye = ("advertiser", "unit_price", "billed_units", "bonus_units", "late_units", "payable")
    assert [november[2][name] for name in by_eye] == ["Refrigerantes Aurora", "0.35", "3", "2", "1", "1.40"]

    network.run("recalculate", "--from", "2026-10-06", "--to", "2026-10-06")
    with runner.runner(network.warehouse) as jobs:
        backfill = jobs.run(invoices.audit_job.name, "2026-10")
        assert jobs.instance.get_materialized_partitions(invoices.invoices.key) == {"2026-10", "2026-11"}
    assert backfill.asset_materializations_for_node("invoices")[0].metadata["payable"].value == 46.72
    assert [check.passed for check in backfill.get_asset_check_evaluations()] == [True]
    for again in ("show", "preview", "close"):
        assert network.json("invoice", again, "2026-10") == october
    assert f"closed by {getpass.getuser()} at" in network.run("invoice", "show", "2026-10").stderr

    network.run("invoice", "evidence", "2026-10", "GYM", "--out", tmp_path / "now")
    assert (tmp_path / "now").read_bytes() == (tmp_path / "then").read_bytes()
    for row in november:
        network.run("invoice", "evidence", "2026-11", row["order_id"], "--out", tmp_path / "file")
        assert figures([network.json("verify", tmp_path / "file")]) == figures([row])
    exported = csv.DictReader(network.run("invoice", "export", "2026-11").stdout.splitlines())
    assert [(row["number"], row["payable"]) for row in exported] == [
        ("4", "0.63"),
        ("5", "28.57"),
        ("6", "1.40"),
    ]


def test_preview_says_what_is_missing_and_what_it_is_worth(network):
    network.run("catalog", "load", EXAMPLE / "catalog")
    network.receive(*example_uploads("october"))
    with network.reader() as reader:
        mapping.refresh(network.warehouse, reader)
    network.publish(an_upload(plays(3, "2026-10-20 09:00", first_seq=900)))

    concerns = {(row["kind"], row["reason"]): row for row in network.json("invoice", "readiness", "2026-10")}
    preview = network.run("invoice", "preview", "2026-10")

    assert concerns["not_imported", ""]["count"] == 1
    assert float(concerns["not_imported", ""]["at_stake"]) > 0
    assert concerns["silent", ""]["mostly"] == "MALL-1, QUIET-1"
    # The third line that was set aside is of November.
    assert sum(row["count"] for (kind, _), row in concerns.items() if kind == "set_aside") == 2
    unbilled = {
        why: (row["count"], row["at_stake"]) for (kind, why), row in concerns.items() if kind == "unbilled"
    }
    assert unbilled["not_booked"] == (1, "14.29")
    assert unbilled["unknown_order"] == (1, None)
    assert "28.57" in preview.stdout
    assert "can be closed, but is not complete" in preview.stderr
    assert "is not closed" in network.run("invoice", "show", "2026-10", exit_code=1).stderr
