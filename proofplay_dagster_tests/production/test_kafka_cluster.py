import asyncio
import itertools
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import httpx
import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from player_agent.protocol import UPLOAD_PATH
from proofplay_dagster.broker.connect import open_publisher, open_reader
from proofplay_dagster.broker.interface import BrokerUnavailable
from proofplay_dagster.broker.kafka.topic import Address, Topic
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.local import stack
from proofplay_dagster.local.ports import LOOPBACK, free_port
from proofplay_dagster_tests.billing.conftest import ORDERS, Finance
from proofplay_dagster_tests.local.waiting import eventually
from proofplay_dagster_tests.network import an_upload, plays
from proofplay_dagster_tests.production.kafka_cluster import KafkaCluster, write_certificate

SCREENS = [f"LIFT-{number}" for number in range(12)]
PLAYS_AN_UPLOAD = 3


class Player:
    """Sends each upload to the endpoints in turn. Only the patient kind sends one again."""

    def __init__(self, screen, token, is_patient):
        self.screen, self.is_patient = screen, is_patient
        self.headers = {"Authorization": f"Bearer {token}", "Content-Encoding": "gzip"}
        self.confirmed, self.answers = [], Counter()

    def play(self, addresses, stop):
        endpoints = itertools.cycle(addresses)
        lines = plays(8400, "2026-10-05 00:00", screen=self.screen)
        with httpx.Client(headers=self.headers, timeout=30, trust_env=False) as client:
            for first in range(0, len(lines), PLAYS_AN_UPLOAD):
                some = lines[first : first + PLAYS_AN_UPLOAD]
                while not stop.wait(0.05):
                    address = next(endpoints)
                    status = client.post(address + UPLOAD_PATH, content=an_upload(some).body).status_code
                    self.answers[address, status] += 1
                    if status == 202:
                        self.confirmed += [(self.screen, line.seq) for line in some]
                    if status == 202 or not self.is_patient:
                        break


def refusal_of(url):
    with closing(open_publisher(url)) as publisher, pytest.raises(BrokerUnavailable) as refusal:
        asyncio.run(publisher.publish(an_upload(plays(1))))
    return str(refusal.value)


def check_refusals(cluster, folder):
    url = cluster.url("refused")
    write_certificate(folder)
    weak = NewTopic("weak", 1, 3, config={"min.insync.replicas": "1"})
    admin = AdminClient(Address.parse(url).client_settings())
    admin.create_topics([weak])["weak"].result(60)
    eventually(lambda: "Set min.insync.replicas=2" in refusal_of(cluster.url("weak")), 30)
    wrong = {
        url.replace("p%40ss", "mistyped"): "refused the user name or password",
        url.replace(str(cluster.ca), str(folder / "ca.pem")): "certificate is not trusted",
        url.replace(f"{LOOPBACK}:", "localhost:"): "certificate is not trusted",
    }
    with ThreadPoolExecutor() as threads:
        for said, cause in zip(threads.map(refusal_of, wrong), wrong.values(), strict=True):
            assert cause in said and cluster.password[-8:] not in said


def test_every_confirmed_upload_is_billed_once_though_its_leader_is_killed(warehouse, tmp_path_factory):
    """One test, as a cluster is slow to start. It also checks what the cluster's clients refuse."""
    with ExitStack() as held:
        cluster = held.enter_context(
            closing(KafkaCluster(warehouse.home.settings, tmp_path_factory.mktemp("kafka")))
        )
        cluster.start()
        check_refusals(cluster, tmp_path_factory.mktemp("stranger"))

        url = cluster.url("uploads")
        first = Home(replace(warehouse.home.settings, broker_url=url))
        network = Finance(replace(warehouse, home=first), tmp_path_factory.mktemp("catalog"))
        order = "SODA,Aurora,2026-10-01,2026-10-31,per_play,1.00,1000000,10\n"
        network.catalog(screens="\n".join(["screen_id", *SCREENS]), orders=ORDERS + order)
        tokens = Tokens(first).issue(SCREENS)
        second = Home.open(
            replace(first.settings, home=tmp_path_factory.mktemp("second"), ingest_port=free_port())
        )
        shutil.copytree(first.path / "secrets", second.path / "secrets")
        addresses = [
            held.enter_context(stack.running(home, only="ingest"))["ingest"] for home in (first, second)
        ]
        topic = Topic(Address.parse(url), 30)
        assert topic.contents().replicas == 3
        players = [Player(screen, token, n % 2 == 0) for n, (screen, token) in enumerate(tokens.items())]

        def await_more_from_each():
            before = [len(player.confirmed) for player in players]
            eventually(lambda: all(len(p.confirmed) > n + 30 for p, n in zip(players, before, strict=True)))

        with ThreadPoolExecutor(len(players)) as threads:
            stop = threading.Event()
            playing = [threads.submit(player.play, addresses, stop) for player in players]
            try:
                await_more_from_each()
                network.import_waiting()  # So that the warehouse's position is one that the old leader gave.
                partitions = topic.admin.list_topics("uploads", 30).topics["uploads"].partitions
                cluster.kill(partitions[0].leader)
                await_more_from_each()
            finally:
                stop.set()
        for player in playing:
            player.result()
        network.catch_up()

        stored = Counter(
            (row["screen_id"], row["seq"]) for row in warehouse.rows("SELECT screen_id, seq FROM plays")
        )
        assert {stored[line] for player in players for line in player.confirmed} == {1}
        assert network.close("2026-10")["SODA"].payable == len(stored)
        answers = sum((player.answers for player in players), Counter())
        assert {status for _, status in answers} <= {202, 503}
        assert all(answers[address, 202] for address in addresses)

        cluster.kill(partitions[0].leader % 3 + 1)  # One replica alone confirms nothing.
        late = httpx.post(
            addresses[0] + UPLOAD_PATH,
            content=an_upload(plays(1, screen=SCREENS[0])).body,
            headers=players[0].headers,
            timeout=30,
            trust_env=False,
        )
        assert late.status_code == 503
    logs = [path.read_text() for home in (first, second) for path in home.path.glob("logs/*")]
    assert logs and not any(cluster.password[-8:] in log for log in logs)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("kafka://me:secret@a:1?ca=/etc/hosts", "after kafkas://"),
        ("kafkas://me:secret@a:1?ca=ca.pem", "full path"),
        ("kafkas://me:secret@a:1?mechanism=GSSAPI", "one of PLAIN, SCRAM"),
        ("kafkas://a:1?mechanism=PLAIN", "with a user"),
        ("kafkas://me:secret@a:1?verify=no", "must look like"),
        (f"kafkas://me:secret@{LOOPBACK}:1?ca={__file__}", "cannot be used: .*ssl.ca.location"),
    ],
    ids=range(6),
)
def test_a_url_that_cannot_work_is_refused_without_its_password(url, cause):
    with pytest.raises(ProofplayError, match=cause) as refusal:
        open_reader(url)
    assert "secret" not in str(refusal.value)
