"""What only RabbitMQ does. `test_contract.py` has the rest."""

import asyncio
import gzip
import multiprocessing
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import pika
import psutil
import pytest

from player_agent.protocol import HEALTH_PATH, UPLOAD_PATH
from proofplay_dagster.broker.connect import open_publisher, open_reader
from proofplay_dagster.broker.interface import BrokerHealth, BrokerUnavailable, Position
from proofplay_dagster.broker.rabbitmq import lock, publisher, reader
from proofplay_dagster.broker.rabbitmq.address import Address
from proofplay_dagster.broker.rabbitmq.session import Session
from proofplay_dagster.days import HOUR_MS, now_ms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import mapping
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.endpoint import create_app
from proofplay_dagster.ingest.limits import Limits
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.operations.alerts import watches
from proofplay_dagster.operations.alerts.rounds import CannotTell
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests import network as stories
from proofplay_dagster_tests.broker import rabbitmq_server
from proofplay_dagster_tests.broker.client import NO_LIMIT, Client, an_upload, uploads_of
from proofplay_dagster_tests.local.waiting import eventually, part, running_again

LINES = stories.plays(30)


def upload(number, **fields):
    return stories.an_upload(LINES[10 * number : 10 * number + 10], **fields)


def kinds(alerts):
    return [alert.kind for alert in alerts]


@pytest.fixture
def broker(rabbitmq_url):
    with closing(Client(rabbitmq_url)) as client:
        yield client


@pytest.fixture
def network(network_on, rabbitmq_url):
    return network_on(rabbitmq_url)


@pytest.fixture
def stranger(rabbitmq_url):
    """Another program on the same queue."""
    with closing(Session(Address.parse(rabbitmq_url), 15)) as session:
        yield session


def send(stranger, body, headers=None):
    queue = stranger.address.queue
    before, _ = stranger.depth(queue)
    stranger.channel.basic_publish(queue, queue, body, pika.BasicProperties(headers=headers))
    eventually(lambda: stranger.depth(queue)[0] > before)


def set_policy(rabbitmq_home, url, policy):
    queue = Address.parse(url).queue
    rabbitmq_server.control(rabbitmq_home, "set_policy", queue, f"^{queue}$", policy, "--apply-to", "queues")


class Endpoint:
    def __init__(self, home, opened):
        self.home, self._app = home, create_app(Tokens(home), opened, Limits())
        self._token = Tokens(home).issue(["LIFT-1"])["LIFT-1"]

    def post(self):
        headers = {"Authorization": f"Bearer {self._token}"}
        answer = self._ask("POST", UPLOAD_PATH, content=f"{LINES[0]}\n", headers=headers)
        assert answer.status_code == 202 or answer.headers["Retry-After"]
        return answer.status_code

    def is_well(self):
        return self._ask("GET", HEALTH_PATH).status_code == 200

    def alerts(self):
        return kinds([*watches.broker(self.home), *watches.broker_troubles(self.home)])

    def _ask(self, *request, **more):
        client = httpx.AsyncClient(transport=httpx.ASGITransport(self._app), base_url="http://127.0.0.1")
        return asyncio.run(client.request(*request, **more))


@pytest.fixture
def endpoint(rabbitmq_url, tmp_path, monkeypatch):
    monkeypatch.setattr(publisher, "PAUSE_SECONDS", 0.3)
    monkeypatch.setattr(publisher, "REFUSAL_KEPT_MS", 4000)
    home = Home.open(Settings(home=tmp_path, broker_url=rabbitmq_url))
    with closing(open_publisher(rabbitmq_url)) as opened:
        yield Endpoint(home, opened)


def test_upload_that_no_queue_takes_is_a_503_and_an_alert_and_the_binding_is_mended(endpoint, stranger):
    queue = stranger.address.queue
    assert (endpoint.post(), endpoint.alerts()) == (202, [])
    stranger.channel.queue_unbind(queue, queue, queue)
    assert endpoint.post() == 503
    eventually(endpoint.is_well)
    assert endpoint.alerts() == ["uploads_refused"]
    assert endpoint.post() == 202
    assert stranger.depth(queue) == (2, 0)
    eventually(lambda: not endpoint.alerts(), 20)


def test_full_queue_is_a_503_and_an_alert_and_drops_no_older_upload(endpoint, broker, rabbitmq_home):
    assert endpoint.post() == 202
    set_policy(rabbitmq_home, broker.url, '{"max-length": 1}')
    statuses = [202]
    while statuses[-1] == 202:  # A quorum queue may overshoot its limit.
        statuses.append(endpoint.post())
    assert statuses[-1] == 503
    eventually(lambda: endpoint.alerts() == ["uploads_refused"], 20)
    assert len(uploads_of(*broker.drain())) >= statuses.count(202)
    eventually(endpoint.is_well)
    assert endpoint.post() == 202


def test_blocked_broker_is_a_503_and_an_alert_and_can_still_be_drained(endpoint, broker, rabbitmq_home):
    assert endpoint.post() == 202
    alarm = "rabbit_alarm:{}_alarm({})."
    resource = "{resource_limit, disk, node()}"
    rabbitmq_server.control(rabbitmq_home, "eval", alarm.format("set", f"{{{resource}, []}}"))
    try:
        eventually(lambda: not endpoint.is_well(), 20)
        assert (endpoint.post(), endpoint.alerts()) == (503, ["broker_refusing"])
        assert len(uploads_of(*broker.drain())) == 1
    finally:
        rabbitmq_server.control(rabbitmq_home, "eval", alarm.format("clear", resource))
    eventually(endpoint.is_well)
    assert (endpoint.post(), endpoint.alerts()) == (202, [])


def test_new_queue_outlives_a_kill_of_the_broker_in_the_middle_of_a_batch(broker, rabbitmq_home, monkeypatch):
    monkeypatch.undo()  # The wait for a new queue.
    uploads = [an_upload() for _ in range(lock.PREFETCH + 10)]
    broker.publish(*uploads)
    with broker.reading() as backlog:
        delivery = backlog.take(max_bytes=10**12, max_lines=50)
        before = part(rabbitmq_home, "rabbitmq")
        psutil.Process(before.pid).kill()
        with pytest.raises(BrokerUnavailable):
            broker.publish(an_upload())
        backlog.confirm(delivery)
        with pytest.raises(BrokerUnavailable):
            backlog.take(**NO_LIMIT)
    running_again(rabbitmq_home, before)
    eventually(broker.is_ready)
    broker.publish(late := an_upload())
    assert {each.body for each in uploads_of(*broker.drain())} == {each.body for each in [*uploads, late]}


def test_hung_broker_confirms_nothing_and_holds_no_one_for_long(broker, rabbitmq_home, monkeypatch):
    for module, name in ((publisher, "CONFIRM_SECONDS"), (reader, "PATIENCE_SECONDS")):
        monkeypatch.setattr(module, name, 0.5)
    assert broker.is_ready()
    server = psutil.Process(part(rabbitmq_home, "rabbitmq").pid)
    server.suspend()
    try:
        with pytest.raises(BrokerUnavailable, match="did not confirm in time"):
            broker.publish(an_upload())
        with pytest.raises(BrokerUnavailable, match="did not answer in time"):
            broker.lag()
    finally:
        server.resume()
    eventually(broker.is_ready)


def test_reader_is_sent_no_more_than_its_prefetch_ahead(broker, stranger, monkeypatch):
    monkeypatch.setattr(lock, "PREFETCH", 10)
    broker.publish(*(an_upload(lines=1) for _ in range(100)))
    with broker.reading() as backlog:
        backlog.confirm(backlog.take(max_bytes=10**12, max_lines=25))
        assert stranger.depth(stranger.address.queue)[0] == 100 - 31


def hold_everything(url, is_holding):
    with open_reader(url).reading(Position()) as backlog:
        backlog.take(**NO_LIMIT)
        is_holding.set()
        time.sleep(300)


@contextmanager
def another_importer(url):
    """It has taken all that waits, acks nothing, and is killed when the block ends."""
    processes = multiprocessing.get_context("spawn")
    is_holding = processes.Event()
    importer = processes.Process(target=hold_everything, args=[url, is_holding], daemon=True)
    importer.start()
    try:
        assert is_holding.wait(60)
        yield
    finally:
        importer.kill()
        importer.join()


def test_upload_that_another_program_holds_is_waited_for(broker, stranger, monkeypatch):
    monkeypatch.setattr(reader, "LAG_WAIT_SECONDS", 0.1)
    broker.publish(held := an_upload())
    assert stranger.channel.basic_get(stranger.address.queue)[2] == held.body
    assert (broker.lag().uploads, broker.lag().is_exact) == (1, False)
    threading.Timer(0.3, stranger.close).start()
    assert uploads_of(*broker.drain()) == [held]


def test_a_purged_queue_raises_an_alert_with_the_count(network, broker):
    broker.publish(upload(0), upload(0))
    network.import_waiting()
    assert kinds(watches.missing_uploads(network.home)) == []
    broker.publish(upload(1), upload(1))
    with closing(Session(Address.parse(broker.url), 15)) as session:
        session.channel.queue_purge(session.address.queue, timeout=15)
    broker.publish(upload(2))
    network.import_waiting()
    [alert] = watches.missing_uploads(network.home)
    assert alert.text.startswith("2 uploads")


def test_sync_waits_for_uploads_in_other_hands_and_no_one_calls_the_queue_empty(network, monkeypatch):
    monkeypatch.setattr(reader, "LAG_WAIT_SECONDS", 0.1)
    network.publish(upload(0))
    is_waiting, begin = threading.Event(), lock.LockedQueue.begin
    with ThreadPoolExecutor(1) as thread:
        with another_importer(network.home.settings.broker_url):
            assert network.json("status")["lag_uploads"] == 1
            with pytest.raises(CannotTell):
                list(watches.lag(network.home))
            with network.reader() as opened:
                assert not mapping.refresh(network.warehouse, opened).mark.heard_ms
            with monkeypatch.context() as hurried:
                hurried.setattr(reader, "READING_WAIT_SECONDS", 0.1)
                assert "has not let go" in network.run("sync", exit_code=1).stderr

            network.publish(upload(1))
            monkeypatch.setattr(lock.LockedQueue, "begin", lambda *given: is_waiting.set() or begin(*given))
            sync = thread.submit(network.run, "sync")
            assert is_waiting.wait(60)
        sync.result()
    assert network.plays_by_day() == {"2026-10-05": 20}


def test_after_a_failed_import_no_look_passes_a_newer_upload_off_as_the_oldest(broker):
    for received_ms in (1000, 2000, 3000):
        broker.publish(an_upload(received_ms=received_ms))
    with broker.reading() as backlog:
        backlog.take(**NO_LIMIT)
    for lag in (broker.lag() for _ in range(4)):
        assert lag.uploads == 3 and (lag.oldest_received_ms == 1000 or not lag.is_exact)


def test_poison_stops_nothing_and_is_counted_listed_and_set_aside(network, stranger, monkeypatch):
    deep = {}
    for _ in range(40):
        deep = {"in": deep}
    with monkeypatch.context() as another_client:
        another_client.setattr(pika.data, "_MAX_FIELD_NESTING_DEPTH", 50)
        send(stranger, b"deep", deep)
    send(stranger, b"\x1b[2J\xff", {"proofplay-screen": 7, "proofplay-upload": "{"})
    send(stranger, b"")
    network.publish(upload(0, received=now_ms() - 40 * HOUR_MS))
    assert kinds(watches.lag(network.home)) == ["import_stalled"]  # Nothing expires here.
    network.catch_up()
    eventually(lambda: network.json("reconcile")["dead_letters"] == 3)
    assert network.plays_by_day() == {"2026-10-05": 10}
    assert kinds(watches.broker_troubles(network.home)) == ["dead_letters"]
    assert "not_imported" in network.run("invoice", "readiness", "2026-10", "--format", "json").stdout

    for _ in range(22):
        listed = network.json("dead-letters", "list")
    assert sorted((each["bytes"], each["begins"]) for each in listed) == [
        (0, ""),
        (4, "deep"),
        (5, "\x1b[2J\\xff"),
    ]
    assert "poison" in {each["cause"] for each in listed}
    assert "\x1b" not in network.run("dead-letters", "list").stdout
    assert "There are more" in network.run("dead-letters", "list", "--limit", 2).stderr

    assert network.json("dead-letters", "replay")["set_aside"] == 3
    books = network.json("reconcile")
    assert (books["received"], books["set_aside"], books["dead_letters"]) == (13, 3, 0)
    assert network.set_aside() == ["unreadable_message"] * 3


def test_replay_bills_what_a_policy_expired_and_what_a_stranger_sent_for_a_screen(
    network, stranger, rabbitmq_home
):
    send(stranger, gzip.compress("".join(f"{line}\n" for line in LINES[5:20]).encode()))
    network.catch_up()
    set_policy(rabbitmq_home, network.home.settings.broker_url, '{"message-ttl": 1}')
    network.publish(upload(0))
    eventually(lambda: network.json("status")["dead_letters"] == 2)
    listed = network.json("dead-letters", "list")
    assert [(each["cause"], each["screen_id"]) for each in listed] == [
        ("poison", None),
        ("expired", "LIFT-1"),
    ]
    assert listed[0]["begins"] == str(LINES[5])[:80]

    assert (
        "Nothing was replayed" in network.run("dead-letters", "replay", "--screen", ";", exit_code=1).stderr
    )
    replayed = network.json("dead-letters", "replay", "--screen", "LIFT-1")
    assert replayed == {"messages": 2, "received": 25, "accepted": 20, "duplicates": 5, "set_aside": 0}
    network.carry_on()
    assert network.plays_by_day() == {"2026-10-05": 20}
    with network.reader() as opened:
        assert opened.troubles() == BrokerHealth()


def test_network_moves_from_kafka_to_rabbitmq_and_back_with_no_false_loss(
    network_on, broker_url, rabbitmq_url
):
    for number, url in enumerate((broker_url, rabbitmq_url, broker_url)):
        (network := network_on(url)).receive(upload(number))
    assert network.books() == {"received": 30, "accepted": 30, "duplicates": 0, "set_aside": 0}
    assert kinds(watches.broker_losses(network.home)) == []
    with network.reader() as opened:
        mapping.refresh(network.warehouse, opened)
    assert not network.warehouse.value("SELECT count() FROM gap_map WHERE kind = 'outage'")
    assert "Only RabbitMQ" in network.run("dead-letters", "list", exit_code=1).stderr


def test_wrong_password_virtual_host_or_queue_is_named(rabbitmq_url, stranger):
    address = stranger.address
    stranger.channel.queue_declare(f"{address.queue}_classic", durable=True)
    for url, words in (
        (rabbitmq_url.replace(address.password, "mistyped"), "refused the user name or password"),
        (rabbitmq_url.replace("?", "/elsewhere?"), "virtual host"),
        (f"{rabbitmq_url}_classic", "inequivalent arg"),
    ):
        with pytest.raises(BrokerUnavailable, match=words) as refusal:
            open_reader(url).lag(None)
        assert "mistyped" not in str(refusal.value)


def test_a_server_that_is_down_is_said_plainly():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(BrokerUnavailable, match=r"uploads: it refused the connection\. Check"):
            open_reader(f"amqp://127.0.0.1:{unheard.getsockname()[1]}").lag(None)


def test_amqps_trusts_only_a_certificate_for_its_host_from_its_authority(rabbitmq_home):
    url, authority = rabbitmq_server.tls_url(rabbitmq_home)
    with closing(Client(f"{url}?queue=tls&cacertfile={authority}")) as broker:
        broker.publish(sent := an_upload())
        assert uploads_of(*broker.drain()) == [sent]
    for untrusted in (url, f"{url.replace('127.0.0.1', 'localhost')}?cacertfile={authority}"):
        with pytest.raises(BrokerUnavailable, match="certificate verify failed"):
            open_reader(untrusted).lag(None)
    with pytest.raises(ProofplayError, match=r"missing\.pem, which cannot be used"):
        open_reader(f"{url}?cacertfile=missing.pem")


def test_url_gives_server_virtual_host_queue_and_credentials():
    assert Address.parse("amqp://a/") == Address("a", 5672, "/", "proofplay.uploads", "guest", "guest")
    assert Address.parse("amqp://me:p%40ss@[::1]:1/a%2Fb?queue=q") == Address(
        "::1", 1, "a/b", "q", "me", "p@ss"
    )
    assert Address.parse("amqps://a/%2F").port == 5671


@pytest.mark.parametrize(
    "rest", ["", "a:port", "a,b", "a?cacertfile=x", "a?heartbeat=0", "a?queue=a b", "me:12/secret@a"]
)
def test_other_urls_are_refused_without_being_repeated(rest):
    with pytest.raises(ProofplayError, match="PROOFPLAY_BROKER_URL must look like amqp") as refusal:
        open_reader(f"amqp://{rest}" if "@" in rest else f"amqp://me:secret@{rest}")
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("open_end", [open_reader, open_publisher])
def test_without_the_extra_the_error_says_how_to_get_it(monkeypatch, open_end):
    monkeypatch.setitem(sys.modules, "pika", None)
    with pytest.raises(ProofplayError, match=r"proofplay\[rabbitmq\]"):
        open_end("amqp://127.0.0.1")
