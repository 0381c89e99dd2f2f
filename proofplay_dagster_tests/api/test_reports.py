import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import get_args

from jsonschema_rs import Draft202012Validator

from proofplay_dagster.billing import amendments
from proofplay_dagster.console.api import calls, gate
from proofplay_dagster.reports import choices, venues
from proofplay_dagster.warehouse.client import WarehouseUnavailable
from proofplay_dagster_tests.api.conftest import faults
from proofplay_dagster_tests.local.waiting import eventually

OCTOBER = {"from": "2026-10-01", "to": "2026-10-31"}
# Each report's parameters, and what a row can stand for.
REPORTS = {
    "proof": ({"order": "BANK"}, get_args(choices.ProofBy)),
    "availability": ({"from": "2098-01-06", "to": "2098-01-07"}, get_args(choices.AvailabilityBy)),
    "occupancy": ({"from": "2026-10-05", "to": "2026-10-06"}, get_args(choices.OccupancyBy)),
    "pacing": (OCTOBER, get_args(choices.PacingBy)),
    "sellers": (OCTOBER, get_args(choices.SellersBy)),
    "venues": ({"month": "2026-10"}, ()),
    "gaps": (OCTOBER, ()),
    "screens": ({}, ()),
}


def by_command(network, report, params):
    order = [params["order"]] if report == "proof" else []
    options = [f"--{name}={value}" for name, value in params.items() if [value] != order]
    return network.json("report", report, *order, *options)


def test_each_report_has_the_rows_of_its_command_and_the_types_of_the_document(network, api, monkeypatch):
    tagged = {"screens": [{"screen_id": "QUIET-1", "tags": "offices"}]}
    amendments.add(network.warehouse, "tests", tagged)
    document = api.json("/openapi.json")
    for report, (params, breakdowns) in REPORTS.items():
        pages = [api.json(f"/reports/{report}", **params)]
        assert pages[0]["data"] == by_command(network, report, params), report
        pages += [api.json(f"/reports/{report}", **params, by=by) for by in breakdowns[1:]]

        answer = document["paths"][f"/api/v1/reports/{report}"]["get"]["responses"]["200"]
        schema = answer["content"]["application/json"]["schema"]
        validator = Draft202012Validator(schema | {"components": document["components"]})
        for page in pages:
            assert page["data"], page["title"]
            validator.validate(page)
        declared = document["components"]["schemas"][schema["$ref"].split("/")[-1].removesuffix("Page")]
        given = {name for page in pages for row in page["data"] for name in row}
        assert given == declared["properties"].keys(), "console/api/report_rows.py must declare these."

    narrowed = {"order": "SODA", "city": "São Paulo", "by": "screen", **OCTOBER}
    assert api.rows("/reports/proof", **narrowed) == by_command(network, "proof", narrowed) != []
    narrowed = {"kind": "silent", "order": "BANK", **OCTOBER}
    assert api.rows("/reports/gaps", **narrowed, limit=1) == by_command(network, "gaps", narrowed)
    empty = api.json("/reports/occupancy", **{"from": "2026-09-01", "to": "2026-09-02"})
    assert (empty["data"], empty["notes"]) == (
        [],
        ["No screen has any airings from 2026-09-01 to 2026-09-02."],
    )

    assert faults(api.get("/reports/proof?order=soda"), 404).keys() == {"order"}
    assert "Did you mean 'Manaus'?" in faults(api.get("/reports/screens?screen=MALL-1&city=manaus"))["city"]
    assert faults(api.get("/reports/sellers?from=2026-10-02&to=2026-10-01&by=city")) == {
        "to": "It (2026-10-01) is before from (2026-10-02).",
        "by": "Input should be 'seller' or 'order'.",
    }
    assert "has passed" in faults(api.get("/reports/availability?to=2026-10-01"))["to"]
    assert "is not closed" in faults(api.get("/reports/proof.pdf?order=SODA&invoice=2026-10"))["invoice"]

    check_a_slow_report(api, monkeypatch)


def check_a_slow_report(api, monkeypatch):
    """It runs once, however often it is asked for, and nobody waits for it once the warehouse has gone."""
    release, runs, report = threading.Event(), [], venues.report
    asked = partial(api.get, "/reports/venues?month=2026-10")

    def slowly(*arguments):
        runs.append(arguments)
        release.wait(240)
        return report(*arguments)

    def fail():
        raise WarehouseUnavailable("It has gone.")

    monkeypatch.setattr(venues, "report", slowly)
    try:
        with monkeypatch.context() as patch, ThreadPoolExecutor(1) as pool:
            patch.setattr(gate, "AT_ONCE", 1)
            waiting = pool.submit(asked)
            eventually(lambda: runs)
            assert "under way already" in faults(asked(), 429)[None]
            patch.setattr(api.console.connection, "checked", fail)
            assert faults(waiting.result(), 503) == {None: "It has gone."}
        with monkeypatch.context() as patch:
            patch.setattr(calls, "PATIENCE_SECONDS", 0)
            assert "still being worked out" in faults(asked(), 503)[None]
    finally:
        release.set()
    assert (asked().status_code, len(runs)) == (200, 1)
