"""What the state promises, in the home and in PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from proofplay_dagster.console.accounts import Accounts, TooManyAttempts, User
from proofplay_dagster.console.links import Links
from proofplay_dagster.console.store import Store
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, LockHeld
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.settings import Settings
from proofplay_dagster.state.connect import open_state
from proofplay_dagster_tests.local.waiting import eventually

pytestmark = pytest.mark.service

PASSWORD = "a long password"


@pytest.fixture(params=["embedded", "postgres"])
def homes(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("machines")
    return [Home.open(Settings(home=tmp_path / "home"))] * 2


def test_locks_documents_and_transactions_exclude_each_other(homes):
    a, b = map(open_state, homes)
    assert a.identity() == b.identity()
    with a.lock("import") as held, b.lock("another", timeout=0):
        held.check()
        for state, timeout in ((a, 0), (b, 0.05)):
            with pytest.raises(LockHeld), state.lock("import", timeout):
                pass
    with b.lock("import", timeout=0):
        pass

    followed = b.follow("state/count", lambda content: int(content or 0))
    assert (a.read("state/count"), followed()) == (None, 0)

    def count(state):
        state.update("state/count", lambda content: b"%d" % (int(content or 0) + 1))
        with state.transaction() as tables:
            (row,) = tables.run("SELECT count(*) AS made FROM attempts")
            tables.run("INSERT INTO attempts VALUES ('', '', :made)", **row)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, [a, b] * 10))
    eventually(lambda: followed() == 20)
    with pytest.raises(ZeroDivisionError), a.transaction() as tables:
        tables.run("DELETE FROM attempts")
        raise ZeroDivisionError
    assert [row["at_ms"] for row in b.run("SELECT * FROM attempts ORDER BY at_ms")] == list(range(20))
    a.remove("state/count")
    assert b.read("state/count") is None


def test_users_links_and_revocations_are_shared_and_survive_a_dump_to_either_side(homes, server, tmp_path):
    here, there = (Accounts(Store(home)) for home in homes)
    here.add("Ana", "editor", PASSWORD)
    with pytest.raises(ProofplayError, match="already a user"):
        there.add("ANA", "viewer", PASSWORD)
    session = there.sign_in("ana", PASSWORD, "10.0.0.1")
    assert here.holder(session) == User("Ana", "editor")
    once = here.login_link().rpartition("/")[2]
    assert there.enter(once) and not here.enter(once)
    for accounts in (here, there, here, there, here):
        assert not accounts.sign_in("no\0body", "wrong", "10.0.0.2")
    with pytest.raises(TooManyAttempts):
        there.sign_in("No\0body", "wrong", "10.0.0.3")

    for order in ("SODA", "SHOES"):
        Links(here.store).make(order, 365, "Ana")
    (kept,), (ended,) = (Links(there.store).of_order(order) for order in ("SODA", "SHOES"))
    Links(there.store).revoke(ended["id"], "Ana")
    tokens = Tokens(homes[0]).issue(["A", "B"])
    Tokens(homes[1]).revoke(["B"])
    open_state(homes[0]).write("locks/journal", b"work under way")

    for name, url in (("embedded", None), ("postgres", server.new_database())):
        copy = Home.open(Settings(home=tmp_path / name, postgres_url=url))
        assert open_state(copy).is_empty()
        for _ in range(2):
            open_state(copy).load(open_state(homes[1]).dump())
        assert not open_state(copy).is_empty() and open_state(copy).read("locks/journal") is None
        assert open_state(copy).identity() != open_state(homes[0]).identity()
        store = Store(copy)
        assert store.changes() == here.store.changes() and store.changes()[0]["action"] == "link_revoke"
        assert Accounts(store).holder(session) and Accounts(store).users() == here.users()
        assert Links(store).find(kept["token"]) and not Links(store).find(ended["token"])
        assert [bool(Tokens(copy).holder(token)) for token in tokens.values()] == [True, False]
        Accounts(store).remove("ana")
        assert not Accounts(store).holder(session)
