"""Two consoles that share no home, behind a load balancer that never picks the same one twice."""

import io
import re
import time
from contextlib import ExitStack
from dataclasses import replace

from proofplay_dagster.billing import credits
from proofplay_dagster.catalog import terms
from proofplay_dagster.console import connection, state
from proofplay_dagster.home import Home
from proofplay_dagster.state import moving
from proofplay_dagster_tests.console.conftest import PASSWORD, Client, running
from proofplay_dagster_tests.local.waiting import eventually
from proofplay_dagster_tests.network import EXAMPLE, example_uploads


def test_what_one_console_previews_another_applies_once(network, server, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 120)
    monkeypatch.setattr(state, "PATIENCE_SECONDS", 120)
    network.run("catalog", "load", EXAMPLE / "catalog")
    network.receive(*example_uploads("october"))
    shared = replace(network.home.settings, postgres_url=server.new_database(), keys_folder=tmp_path / "keys")
    moving.move(Home(shared))

    with ExitStack() as stack:
        homes = [Home.open(replace(shared, home=tmp_path / name)) for name in ("console a", "console b")]
        consoles = [stack.enter_context(running(home)) for home in homes]
        a, b = map(Client, consoles)
        b.http._cookies = a.http._cookies  # One browser.
        consoles[1].accounts.add("ana", "editor", PASSWORD)
        assert a.sign_in("ana").status_code == 303

        def settled(client, path):
            def page():
                time.sleep(0.1)
                answer = client.get(path)
                return "aria-busy" not in answer.text and answer

            return eventually(page)

        def hidden(page, name):
            return re.search(rf'(?:name="{name}" value="|{name}=)(\w+)"', page.text)[1]

        form = {"order": "SODA", "kind": "charge", "month": "2026-10", "amount": "7", "reason": "Printing"}
        path = a.post("/credits/new", **form).location
        shown = hidden(settled(b, path), "shown")
        for client in (b, a, b, a):
            assert client.post(path, shown=shown).status_code == 303
        assert settled(a, path).status_code == 303
        b.post(path, shown=shown)
        assert [entry.author for entry in credits.entries(network.warehouse)] == ["ana"]

        path = a.post(
            "/catalog", files=(io.BytesIO(b"screen_id,opens,closes\nNEW-1,noon,22:00"), "screens.csv")
        ).location
        refused = settled(b, path).text
        refused = refused.partition("<main")[2]
        assert "screens.csv" in refused and "noon" in refused
        assert str(tmp_path) not in refused, refused
        version = terms.current_version(network.warehouse)
        path = a.post("/catalog", files=(io.BytesIO(b"screen_id\nNEW-1"), "screens.csv")).location
        b.post(f"{path}/apply", preview=hidden(settled(b, path), "preview"))
        assert settled(a, path).status_code == 303 and b.get(path).status_code == 404
        assert terms.current_version(network.warehouse) == version + 1
