"""Make a whole stopped home, with uploads waiting in its broker, and pack it as `home.tar.xz`.

Run it with the code of the release, such as from a checkout of 0.1.0 (commit 709c720):

    PYTHONPATH=. python path/to/make_home.py path/to/releases/0.1.0

The archive holds `home/`, the folder of a legacy export, October's evidence, and `facts.json` with what
that release printed. It differs from a user's home in two ways. The logs and Dagster's history are left out,
since they name paths. And the topic never expires, so the uploads still wait whenever it is opened.
"""

import json
import os
import sys
import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from proofplay_dagster.console.accounts import Accounts
from proofplay_dagster.console.links import Links
from proofplay_dagster.console.store import Store
from proofplay_dagster.home import Home
from proofplay_dagster.local import services
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.network import Network, an_upload, plays

PASSWORD = "only for this test"
ORDERS = "order_id,advertiser,seller,starts_on,ends_on,pricing,price,contracted,spot_seconds\n"
FILES = {
    "catalog/screens.csv": "screen_id,venue,city,opens,closes,audience\n"
    "LIFT-1,Edifício Ipê,São Paulo,08:00,12:00,2.5\n"
    "LIFT-2,Edifício Ipê,São Paulo,,,\n"
    "MALL-1,Shopping Sul,Santos,,,30\n",
    "catalog/orders.csv": ORDERS
    + "SODA,Refrigerantes Aurora,north,2026-10-05,2026-11-30,per_play,0.50,1000,10\n"
    "FLAT,Academia Salto,south,2026-10-01,2026-11-30,flat,10000.00,100,10\n"
    "BLINK,Banco Maré,south,2026-10-01,2026-11-30,per_play,1.00,100,2\n",
    "catalog/bookings.csv": "order_id,screen_id\nSODA,LIFT-1\nSODA,LIFT-2\n",
    "november/orders.csv": ORDERS + "FLAT,Academia Salto,south,2026-10-01,2026-11-30,flat,10000.00,200,10\n",
    "old.log": "".join(
        f"1791190000;{n + 1};SODA;soda-a;1;2026-10-06 09:0{n}:00;2026-10-06 09:0{n}:10;LIFT-2\n"
        for n in range(10)
    ),
}
SODA = plays(64, "2026-10-05 08:00")
FLAT = {"order": "FLAT", "content": "gym-a", "screen": "MALL-1"}
BLINK = {"order": "BLINK", "content": "bank-a", "screen": "MALL-1", "duration": 2000}


def close_october(network):
    """SODA has 50 plays, 10 lost and 10 from a legacy log. FLAT has 80, and BLINK two copies of one."""
    network.run("catalog", "load", "catalog")
    network.receive(
        an_upload(SODA[:20] + SODA[30:60]),
        an_upload([*plays(80, **FLAT), "not a line"]),
        an_upload(plays(1, "2026-10-07 09:00:00", boot=2, **BLINK)),
        an_upload(plays(1, "2026-10-07 09:00:01", boot=3, **BLINK)),
    )
    network.run("import", "--source", "legacy", "old.log")
    network.run("invoice", "credit", "2026-10", "FLAT", "25.00", "--reason", "A dim panel")
    network.run("make-good", "credit", "SODA", "--kind", "lost", "--reason", "A card failed", "--yes")
    network.run("invoice", "close", "2026-10")
    for order in ("SODA", "FLAT", "BLINK"):
        network.run("invoice", "evidence", "2026-10", order, "--out", f"packed/{order}.jsonl.gz")


def begin_november(network):
    """FLAT's contract doubles, and 40 plays are imported. 80 more wait, with 4 late ones of SODA."""
    network.run("catalog", "load", "november", "--effective", "2026-11-01")
    november = plays(120, "2026-11-03 09:00", boot=4, **FLAT)
    network.receive(an_upload(november[:40]))
    network.run("invoice", "credit", "2026-11", "FLAT", "10.00", "--reason", "A late start")
    network.run("export", "--format", "legacy", "--flush", "--out", "packed/export")
    network.publish(an_upload(november[40:]), an_upload(SODA[60:]), an_upload(SODA[:20]))


def give_access(network):
    revoked = network.json("token", "MALL-1")[0]["token"]
    network.run("token", "MALL-1", "--revoke")
    store = Store(network.home)
    Accounts(store).add("ana", "editor", PASSWORD)
    Links(store).make("SODA", 100 * 365, "ana")
    return {
        "token": network.json("token", "LIFT-1")[0]["token"],
        "revoked_token": revoked,
        "user": ["ana", PASSWORD],
        "link": Links(store).of_order("SODA")[0]["token"],
    }


def never_expire(broker_url):
    url = urlsplit(broker_url)
    admin = AdminClient(
        {
            "bootstrap.servers": f"{url.hostname}:{url.port}",
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "PLAIN",
            "sasl.username": url.username,
            "sasl.password": url.password,
        }
    )
    retention = ConfigEntry("retention.ms", "-1", incremental_operation=AlterConfigOpType.SET)
    topic = ConfigResource("topic", "proofplay.uploads", incremental_configs=[retention])
    admin.incremental_alter_configs([topic])[topic].result()


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if member.name.startswith(("./home/logs", "./home/dagster/history")) else member


def main(release):
    given = Settings.load()
    with TemporaryDirectory() as scratch, chdir(scratch):
        for name, text in FILES.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")
        settings = Settings(home=Path(scratch, "packed/home"), cache=given.cache, maven_url=given.maven_url)
        with services.broker_url(Home.open(settings)) as url:
            os.environ.update(settings.variables(), PROOFPLAY_BROKER_URL=url, LOGNAME="operator")
            with open_warehouse() as warehouse:
                network = Network(warehouse)
                close_october(network)
                begin_november(network)
                facts = {
                    "october": network.json("invoice", "show", "2026-10"),
                    "make_goods": network.json("make-good", "list"),
                    **give_access(network),
                }
            never_expire(url)
        Path("packed/facts.json").write_text(json.dumps(facts, indent=1))
        with tarfile.open(release / "home.tar.xz", "w:xz") as archive:
            archive.add("packed", ".", filter=anonymous)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
