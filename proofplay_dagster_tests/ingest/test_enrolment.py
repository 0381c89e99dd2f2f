import csv
import html
import io
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from proofplay_dagster import days
from proofplay_dagster.billing import amendments
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.enrolment import Enrolment, OtherScreen, WrongCode
from proofplay_dagster.ingest.guesses import Guesses, TooManyGuesses
from proofplay_dagster.ingest.tokens import KEYS, Tokens
from proofplay_dagster.key_ring import KeyRing
from proofplay_dagster.settings import Settings
from proofplay_dagster.state.connect import open_state
from proofplay_dagster_tests.console.conftest import HOSTILE, client_of, running  # noqa: F401

ATTEMPT = "a secret of the player"


@pytest.fixture
def home(tmp_path):
    return Home.open(Settings(home=tmp_path / "home"))


def a_code(home, screen="A", **options):
    return Enrolment(home).make_codes([screen], "ana", **options)[0]["code"]


def after(monkeypatch, ms):
    then = days.now_ms() + ms
    monkeypatch.setattr(days, "now_ms", lambda: then)


def test_a_code_works_for_one_player_however_many_race_for_it_and_only_while_it_lasts(home, monkeypatch):
    code, spare, brief, cancelled = a_code(home), a_code(home), a_code(home, "B", hours=1), a_code(home, "C")
    assert not any(code[:5].encode() in content for content in open_state(home).dump().values())
    assert Enrolment(home).cancel(["C", "D"], "ana") == ["C"]
    KeyRing(home, KEYS).rotate()
    with pytest.raises(OtherScreen):
        Enrolment(home).redeem(code, ATTEMPT, "B")

    def race(number):
        with suppress(WrongCode):
            return Enrolment(home).redeem(code, f"{ATTEMPT} {number}")

    with ThreadPoolExecutor(8) as endpoints:
        results = list(endpoints.map(race, range(8)))
    [(screen, token)] = filter(None, results)
    assert race(winner := results.index((screen, token))) == ("A", Tokens(home).issue(["A"])["A"])

    Tokens(home).revoke(["A"])
    assert Tokens(home).holder(token) is race(winner) is None
    after(monkeypatch, days.HOUR_MS)
    for dead in (spare, brief, cancelled, ""):
        with pytest.raises(WrongCode):
            Enrolment(home).redeem(dead)


def test_each_replaced_player_may_send_its_backlog_for_sixty_days(home, monkeypatch):
    tokens = Tokens(home)
    by_hand = tokens.issue(["A"])["A"]
    backup = open_state(home).dump()
    first, second, third = (Enrolment(home).redeem(a_code(home))[1] for _ in range(3))
    ends = [tokens.replaced_ms("A", token) for token in (by_hand, first, second, third)]
    assert ends[0] < ends[1] < ends[2] and ends[3] is None
    assert all(map(tokens.holder, (by_hand, first, second, third)))
    assert tokens.holder(first[:-13] + third[-13:]) is tokens.holder(by_hand + third[-13:]) is None

    after(monkeypatch, 61 * days.DAY_MS)
    assert [bool(tokens.holder(token)) for token in (by_hand, first, second, third)] == [False] * 3 + [True]
    open_state(home).load(backup)  # A backup from before its enrolment does not lock a player out.
    assert Tokens(home).holder(third).screen_id == "A"


def test_guesses_from_many_addresses_have_a_limit_too():
    guesses = Guesses()
    for number in range(600):
        guesses.take("a right code's")()
        guesses.take(str(number))
    with pytest.raises(TooManyGuesses):
        guesses.take("another")


def test_three_thousand_screens_get_codes_from_a_command_or_the_console(network, tmp_path, client_of):  # noqa: F811
    assert "no active screen" in network.run("token", "--all", exit_code=1).stderr
    screens = [f"SP-{number:04}" for number in range(3000)]
    with (tmp_path / "screens.csv").open("w", newline="") as file:
        rows = [[screen, HOSTILE if screen == "SP-0007" else "Ipê", "Santos", ""] for screen in screens]
        gone = ["GONE", "Ipê", "Santos", "2026-02-01"]
        csv.writer(file).writerows([["screen_id", "venue", "city", "active_until"], *rows, gone])
    amendments.load(network.warehouse, [tmp_path / "screens.csv"])
    enrolment = Enrolment(network.home)

    assert [row["screen_id"] for row in network.json("token", "--all")] == screens
    network.run("token", "--all", "--revoke", exit_code=2)
    for wrong in (["SP-1"], ["GONE"], ["--city", "Santo"], ["--all", "--hours", "721"]):
        network.run("enrol", "codes", *wrong, exit_code=1)
    codes = {row["screen_id"]: row["code"] for row in network.json("enrol", "codes", "--all")}
    assert len(set(codes.values())) == 3000
    assert len(network.json("enrol", "codes", "--city", "Santos", "--new")) == 3000
    assert enrolment.redeem(codes["SP-2999"])[0] == "SP-2999"
    network.run("enrol", "codes", "SP-2999", "--new", exit_code=1)
    network.run("enrol", "cancel", "--all")
    assert [(row["screen_id"], row["enrolments"]) for row in network.json("enrol", "list")] == [
        ("SP-2999", 1)
    ]

    with running(network.home) as console:
        viewer, editor = client_of(console, "viewer"), client_of(console, "editor")
        assert "Make a code" not in viewer.get("/enrolment").text
        assert viewer.post("/enrolment/codes").status_code == 403
        sheet = editor.post("/enrolment/codes", by="new", csv="").data.decode("utf-8-sig")
        assert [row["screen_id"] for row in csv.DictReader(io.StringIO(sheet))] == screens[:-1]
        page = editor.post("/enrolment/codes", screen="SP-0007").text
        assert HOSTILE not in page and HOSTILE in html.unescape(page)
        _, token = enrolment.redeem(re.search("<code>(.*?)</code>", page)[1])

        at = re.search(r'name="at" value="(\d+)"', editor.get("/enrolment?by=enrolled&q=0007").text)[1]
        assert [editor.post("/enrolment/undo", screen="SP-0007", at=at).status_code for _ in "12"] == [
            303,
            400,
        ]
        assert Tokens(network.home).replaced_ms("SP-0007", token) == int(at)
        editor.post("/enrolment/cancel", q="Santos")
        assert not any(row["code_expires_at"] for row in enrolment.states())
        activity = editor.get("/activity").text
        assert all(words in activity for words in ("Made enrolment codes", "+2995", "Undid an enrolment"))
