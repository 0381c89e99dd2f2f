"""Make this release's fixtures: `python -m proofplay_dagster_tests.releases.make`.

Run it and `make_home.py` just before a release. A released version's folder is never made again.
"""

import json
import os
import shutil
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from proofplay_dagster.console.accounts import Accounts
from proofplay_dagster.console.links import Links
from proofplay_dagster.console.store import Store
from proofplay_dagster.home import Home
from proofplay_dagster.local import services
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.agent.bench import HOUR, Bench
from proofplay_dagster_tests.network import EXAMPLE, Network, example_uploads

PASSWORD = "only for this test"


def make_home(network, folder):
    """October is closed, and November's uploads are still in the broker. Returns what must stay true."""
    with chdir(EXAMPLE):  # The catalogue records its files' names.
        network.run("catalog", "load", "catalog")
    network.receive(*example_uploads("october"))
    network.run("invoice", "close", "2026-10")
    network.run("invoice", "evidence", "2026-10", "SODA", "--out", folder / "evidence.jsonl.gz")
    public_key = network.json("key", "show")["key"]
    revoked = network.json("token", "MALL-1")[0]["token"]
    network.run("token", "MALL-1", "--revoke")
    tokens = network.json("token", "LIFT-1")
    for kind in ("tokens", "evidence"):
        network.run("key", "rotate", kind)
    tokens += network.json("token", "MALL-1")
    store = Store(network.home)
    Accounts(store).add("ana", "editor", PASSWORD)
    Links(store).make("SODA", 100 * 365, "ana")
    network.publish(*example_uploads("november"))
    network.run("backup", folder / "backup.zip")
    expected = json.loads((EXAMPLE / "expected.json").read_text())
    return {
        "invoices": {"2026-10": expected["october"]["invoices"], "2026-11": expected["november"]["invoices"]},
        "public_key": public_key,
        "tokens": {row["screen_id"]: row["token"] for row in tokens},
        "revoked_token": revoked,
        "user": ["ana", PASSWORD],
        "link": Links(store).of_order("SODA")[0]["token"],
    }


def make_spool(folder):
    """The card of a player that was offline over two boots."""
    player = Bench()
    player.link.is_down = True
    player.play(HOUR // 4)
    player.agent.flush()
    player.reboot()
    player.play(HOUR // 12)
    player.agent.flush()
    folder.mkdir()
    for name in player.card.names():
        (folder / name).write_bytes(player.card.read(name))
    return len(player.truth)


def main():
    with TemporaryDirectory() as scratch:
        given = Settings.load()
        settings = Settings(home=Path(scratch, "home"), cache=given.cache, maven_url=given.maven_url)
        (draft := Path(scratch, "draft")).mkdir()
        with services.broker_url(Home.open(settings)) as url:
            os.environ.update(settings.variables(), PROOFPLAY_BROKER_URL=url, LOGNAME="operator")
            with open_warehouse() as warehouse:
                facts = make_home(Network(warehouse), draft)
        facts["spool_plays"] = make_spool(draft / "spool")
        (draft / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
        folder = Path(__file__).with_name(version("proofplay"))
        shutil.rmtree(folder, ignore_errors=True)
        shutil.move(draft, folder)
    print(f"Made {folder}.")


if __name__ == "__main__":
    main()
