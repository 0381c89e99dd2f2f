import json

import pytest
from click.testing import CliRunner

from proofplay_dagster.cli.main import main
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.settings import Settings


@pytest.fixture
def home(tmp_path, use_settings):
    return use_settings(Settings(home=tmp_path / "home"))


def screen_of(tokens, token):
    return (holder := tokens.holder(token)) and holder.screen_id


def run(*arguments):
    result = CliRunner().invoke(main, ["token", "--format", "json", *arguments])
    assert result.exit_code == 0, result.output
    return {row["screen_id"]: row["token"] for row in json.loads(result.stdout)}


def test_each_screen_of_a_fleet_has_its_own_lasting_token(home):
    screens = ["007", "7", "東京-1", "São Paulo.1", "🎬" * 64, *(f"SP-{number}" for number in range(15_000))]
    issued = run(*screens)
    assert issued == run(*screens)
    endpoint = Tokens(home)
    assert [screen_of(endpoint, issued[screen]) for screen in screens] == screens


def test_rotating_and_revoking_end_only_that_screens_token(home):
    endpoint = Tokens(home)
    first = run("A", "B")
    assert screen_of(endpoint, first["A"]) == "A"
    rotated = run("--rotate", "A")["A"]
    assert [screen_of(endpoint, token) for token in (first["A"], rotated)] == [None, "A"]
    assert run("--revoke", "A") == {"A": None}
    again = run("A")["A"]
    tokens = (first["A"], rotated, again, first["B"])
    assert [screen_of(endpoint, token) for token in tokens] == [None, None, "A", "B"]


def test_wrong_tokens_name_no_screen(home, tmp_path):
    tokens = Tokens(home)
    a, b = tokens.issue(["A", "B"]).values()
    other_home = Tokens(Home.open(Settings(home=tmp_path / "other"))).issue(["A"])["A"]
    mixed = a.rpartition(".")[0] + "." + b.rpartition(".")[2]
    for wrong in ("", "..", "é.é.é", "pp1._w.x", a[:-1], a + "A", a + "é", other_home, mixed):
        assert tokens.holder(wrong) is None


@pytest.mark.parametrize("screen", ["", "a;b", "a\nb", "x" * 65, "\udcff"])
def test_bad_screen_id_changes_no_token(home, screen):
    before = run("A")
    result = CliRunner().invoke(main, ["token", "--rotate", "A", screen])
    assert result.exit_code == 1
    assert "is not a screen id" in result.stderr
    assert run("A") == before


def test_damaged_revocations_do_not_bring_a_token_back(home):
    token = run("A")["A"]
    run("--revoke", "A")
    (home.path / "secrets" / "token-salts.json").write_text("{")
    with pytest.raises(ProofplayError, match="is damaged"):
        Tokens(home).holder(token)
