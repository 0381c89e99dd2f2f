import pytest

from proofplay_dagster.catalog.kinds import KINDS
from proofplay_dagster.console import ledgers
from proofplay_dagster.ingest.enrolment import Enrolment, WrongCode
from proofplay_dagster_tests.api.conftest import faults

PIZZA = {
    "order_id": "../PIZZA?<b>",
    "advertiser": "=Forno São João",
    "starts_on": "2026-11-01",
    "ends_on": "2026-11-30",
}


def post(api, body, path="/catalog", **params):
    answer = api.post(path, json=body, params=params)
    assert answer.status_code == 200, answer.text
    return answer.json()


def soda_amount(api):
    return api.rows("/invoices", month="2026-10", order="SODA")[0]["amount"]


def test_a_crm_previews_sends_and_takes_back_orders(network, api, tmp_path):
    sold = {
        "screens": [
            {
                "screen_id": "NEW-1",
                "venue": "Loja",
                "tags": ["shops", "north"],
                "opens": "08:00",
                "closes": "18:00",
                "audience": 1.125,
            }
        ],
        "orders": [PIZZA, {"order_id": "BANK", "seller": None}, {"order_id": "GYM", "campaign": "Verão"}],
        "items": [
            {
                "order_id": PIZZA["order_id"],
                "item": 1,
                "pricing": "per_play",
                "price": 1.125,
                "spot_seconds": 10,
                "contracted": 1000,
            }
        ],
        "bookings": [{"order_id": PIZZA["order_id"], "tag": "shops"}],
        "creatives": [{"order_id": PIZZA["order_id"], "content_id": "pizza-a"}],
        "hours": [{"screen_id": "NEW-1", "day": "sunday"}],
        "audience": [
            {"screen_id": "NEW-1", "day": "monday", "from": "08:00", "until": "09:00", "audience": "12.5"}
        ],
        "venues": [{"venue": "Loja", "revenue_share": 20}],
        "network": [{"name": "Rede Elevador"}],
    }
    made = post(api, sold)
    assert (made["applied"], made["version"], made["money"]) == (True, 2, [])
    assert post(api, sold)["applied"] is False  # As after a lost answer.

    # A field that is left out keeps its value, whatever the other orders have. Null empties it.
    stored = {name: api.rows(f"/catalog/{name}", limit=3) for name in KINDS}
    assert [(row["order_id"], row["seller"], row["campaign"]) for row in stored["orders"]] == [
        (PIZZA["order_id"], None, None),
        ("BANK", None, None),
        ("GYM", "south", "Verão"),
        ("SODA", "north", None),
    ]
    assert (stored["items"][0]["price"], stored["orders"][0]["advertiser"]) == ("1.1250", "=Forno São João")
    assert all(stored.values())
    assert post(api, stored)["changes"] == []
    assert len(api.rows("/catalog/orders", version=1)) == 3

    # A new price gets the command's refusal and the command's preview, and counts only once it is applied.
    raised = {"orders": [{"order_id": "SODA", "price": "0.50"}]}
    assert (
        "Say from which day this applies with `effective`."
        in faults(api.post("/catalog", json=raised))["effective"]
    )
    raised |= {"effective": "2026-10-01", "reason": "Agreed by phone"}
    before, preview = soda_amount(api), post(api, raised, dry_run=True)
    (file := tmp_path / "orders.csv").write_text("order_id,price\nSODA,0.50\n")
    change, *money = network.json("catalog", "load", file, "--effective", "2026-10-01", "--dry-run")
    assert (preview["applied"], preview["version"], preview["changes"]) == (False, 2, [change])
    assert [(row["before"], row["after"]) for row in preview["money"]] == [
        (row["before"], row["after"]) for row in money
    ]
    assert soda_amount(api) == before == money[0]["before"] != money[0]["after"]
    assert "at version 2" in faults(api.post("/catalog", json=raised | {"if_version": 1}), 409)["if_version"]
    assert post(api, raised | {"if_version": 2})["money"] == preview["money"]
    assert soda_amount(api) == money[0]["after"]
    assert api.rows("/catalog/changes", order="SODA") == network.json("catalog", "history", "--order", "SODA")

    assert faults(api.post("/catalog/versions/3/undo", json={})).keys() == {"reason"}
    post(api, {"reason": "The wrong order"}, "/catalog/versions/3/undo")
    assert soda_amount(api) == before
    removed = post(api, {"orders": [{"order_id": PIZZA["order_id"]}]}, "/catalog/removals")
    assert (
        removed["summary"] == "orders: 1 removed; bookings: 1 removed; items: 1 removed; creatives: 1 removed"
    )

    # Nothing of a request with a bad entry is loaded, and each is named.
    bad = {
        "orders": [
            PIZZA,
            PIZZA | {"order_id": "B", "ends_on": "2026-10-01"},
            {"order_id": "SODA", "price": "1.250"},
            {"order_id": "C"},
        ],
        "bookings": [{"order_id": "GYM", "item": 1, "ends_on": "2026-10-07"}],
        "screens": [{"screen_id": "QUIET-1", "opens": "09:00"}],
    }
    named = faults(api.post("/catalog", json=bad))
    assert named.keys() == {
        "orders[1].ends_on",
        "orders[2].price",
        "orders[3]",
        "bookings[0].screen_id",
        "screens[0].opens",
    }
    assert named["orders[1].ends_on"] == "ends_on (2026-10-01) is before starts_on (2026-11-01)."
    mistyped = {"orders": [{"order_id": " ", "prize": 1, "price": True}], "dry_run": True}
    assert faults(api.post("/catalog", json=mistyped)).keys() == {
        "orders[0].order_id",
        "orders[0].prize",
        "orders[0].price",
        "dry_run",
    }
    for flag in ("dryrun=true", "dry_run"):
        assert faults(api.post(f"/catalog?{flag}", json=raised)).keys() == {flag.removesuffix("=true")}

    assert api.rows("/catalog/versions") == network.json("catalog", "history")
    assert [
        (row["subject"], row["reason"])
        for row in ledgers.entries(network.warehouse, api.console.store)
        if row["author"] == "api-key:tests"
    ] == [
        ("removal of orders", ""),
        ("undo of version 3", "The wrong order"),
        ("API", "Agreed by phone"),
        ("API", ""),
    ]

    check_enrolment(api)


def check_enrolment(api):
    """The screen that the CRM added gets its player."""
    (made,) = post(api, {"venues": ["Loja"], "hours": 2}, "/enrolment/codes")["data"]
    enrolment = Enrolment(api.console.home)
    assert enrolment.redeem(made["code"])[0] == made["screen_id"] == "NEW-1"
    others = post(api, {"all": True, "new": True}, "/enrolment/codes")["data"]
    assert [row["screen_id"] for row in others] == ["LIFT-1", "MALL-1", "QUIET-1"]
    assert post(api, {"screens": ["MALL-1", "NEW-1"]}, "/enrolment/cancel") == {"screens": ["MALL-1"]}
    with pytest.raises(WrongCode):
        enrolment.redeem(others[1]["code"])
    lift, mall, new, _ = api.rows("/enrolment", limit=3)
    assert (lift["code_expires_at"], mall["code_expires_at"]) == (others[0]["expires_at"], None)
    schemas = api.json("/openapi.json")["components"]["schemas"]
    assert (set(new), set(made)) == (set(schemas["Enrolment"]["required"]), set(schemas["Code"]["required"]))

    undoing = {"screen": "NEW-1", "enrolled_at": new["enrolled_at"]}
    assert api.post("/enrolment/undo", json=undoing).status_code == 204
    assert faults(api.post("/enrolment/undo", json=undoing)).keys() == {"enrolled_at"}
    assert api.rows("/enrolment", screen="NEW-1")[0]["enrolled_at"] is None
    assert faults(api.post("/enrolment/codes", json={"screens": []})).keys() == {"all"}
    assert faults(api.post("/enrolment/codes", json={"screens": ["LIFT-9"]})).keys() == {"screens"}
    assert api.console.store.changes()[0]["author"] == "api-key:tests"
