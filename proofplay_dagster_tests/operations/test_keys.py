from dataclasses import replace

from proofplay_dagster.days import DAY_MS, now_ms
from proofplay_dagster.ingest.tokens import KEY_HEADER, Tokens
from proofplay_dagster_tests.billing.conftest import Finance
from proofplay_dagster_tests.network import an_upload, plays


def test_a_token_key_is_retired_only_once_its_screens_have_moved(network, tmp_path):
    screens = "screen_id,active_until\nLIFT-1,\nOFFLINE,\nUNHEARD,\nSCRAPPED,2026-01-31\n"
    Finance(network.warehouse, tmp_path).catalog(screens=screens)
    endpoint = Tokens(network.home)
    old = endpoint.issue(["LIFT-1", "OFFLINE", "UNHEARD"])

    def upload(token, days_ago=0):
        screen, key = endpoint.holder(token)
        sent = an_upload(plays(2, screen=screen), received=now_ms() - days_ago * DAY_MS)
        network.publish(replace(sent, headers={KEY_HEADER: str(key)}))

    def dependents():
        network.import_waiting()
        return {row["screen_id"]: row["uses_key"] for row in network.json("key", "retire", "tokens", 1)}

    upload(old["LIFT-1"], days_ago=2)
    upload(old["OFFLINE"], days_ago=2)
    assert "is the newest" in network.run("key", "retire", "tokens", 1, "--apply", exit_code=1).stderr
    network.run("key", "rotate", "tokens")
    new = {row["screen_id"]: row["token"] for row in network.json("token", *old)}
    upload(new["LIFT-1"])

    assert dependents() == {"OFFLINE": "yes", "UNHEARD": "unknown"}
    assert "Nothing was retired" in network.run("key", "retire", "tokens", 1, "--apply", exit_code=1).stderr
    assert endpoint.holder(old["OFFLINE"]) == ("OFFLINE", 1)

    upload(new["OFFLINE"])
    upload(new["UNHEARD"])
    assert dependents() == {}
    network.run("key", "retire", "tokens", 1, "--apply")
    assert [endpoint.holder(tokens["OFFLINE"]) for tokens in (old, new)] == [None, ("OFFLINE", 2)]
    assert Tokens(network.home).issue(old) == new
    assert network.json("key", "list") == [{"kind": "tokens", "number": 2, "signs": True}]


def test_revoking_a_screen_ends_its_tokens_under_every_key(network):
    endpoint = Tokens(network.home)
    old = endpoint.issue(["A"])["A"]
    network.run("key", "rotate", "tokens")
    new = endpoint.issue(["A"])["A"]
    assert endpoint.holder(old.replace("pp1.", "pp2.")) is None
    network.run("token", "A", "--revoke")
    assert [endpoint.holder(token) for token in (old, new)] == [None, None]


def test_old_evidence_verifies_after_the_key_is_rotated(warehouse, tmp_path):
    finance = Finance(warehouse, tmp_path)
    finance.soda()
    finance.air(plays(10))
    finance.close("2026-10")
    old = finance.evidence("2026-10", "SODA").rename(tmp_path / "old")
    first_key = finance.run("key", "show").stdout

    finance.run("key", "rotate", "evidence")
    new = finance.evidence("2026-10", "SODA")
    (published := tmp_path / "keys.txt").write_text(finance.run("key", "show", "--all").stdout)

    assert finance.json("verify", old)["total"] == "3.50"
    assert finance.json("verify", new, "--key", published)["total"] == "3.50"
    assert "is not signed with" in finance.run("verify", new, "--key", first_key, exit_code=1).stderr
    finance.run("key", "retire", "evidence", 1, "--apply")
    assert "is not signed with" in finance.run("verify", old, exit_code=1).stderr
    assert finance.json("verify", old, "--key", published)["total"] == "3.50"
