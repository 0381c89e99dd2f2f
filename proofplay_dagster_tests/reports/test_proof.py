import json

from proofplay_dagster.catalog.load import load
from proofplay_dagster_tests.network import EXAMPLE, example_uploads

BOTH_MONTHS = ("--from", "2026-10-01", "--to", "2026-11-30")


def only(rows, *names):
    return [{name: row[name] for name in names} for row in rows]


def test_the_worked_months_come_out_exactly(network):
    expected = json.loads((EXAMPLE / "expected.json").read_text())
    load(network.warehouse, [EXAMPLE / "catalog"])
    for month in ("october", "november"):
        network.receive(*example_uploads(month))
        for order, by_day in expected[month]["proof"].items():
            rows = network.json("report", "proof", order, *BOTH_MONTHS, "--by", "day")
            assert only(rows, "day", "plays", "billable") == by_day
    for by in ("screen", "venue", "city", "content", "window"):
        for narrow in ((), ("--screen", "LIFT-1"), ("--venue", "Shopping Rio Negro")):
            rows = network.json("report", "proof", "BANK", *BOTH_MONTHS, "--by", by, *narrow)
            by_day = network.json("report", "proof", "BANK", *BOTH_MONTHS, *narrow)
            for name in ("plays", "billable"):
                assert sum(row[name] for row in rows) == sum(row[name] for row in by_day) > 0
