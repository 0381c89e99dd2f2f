"""The real endpoint, on the real broker, over real sockets."""

import gzip
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from player_agent import protocol
from proofplay_dagster.broker.connect import open_publisher, open_reader
from proofplay_dagster.broker.interface import Position
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.endpoint import create_app
from proofplay_dagster.ingest.enrolment import Enrolment
from proofplay_dagster.ingest.limits import Limits
from proofplay_dagster.ingest.server import serve
from proofplay_dagster.ingest.tokens import KEY_HEADER, Tokens
from proofplay_dagster.local import ports, probe, stack
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.conftest import with_fresh_path
from proofplay_dagster_tests.local.waiting import eventually

LINE = b"7;1;PI-1;soda;play;1791205200000;1791205215020;SP-1;3f2b8c1e-77aa-8d10-9c55-0e4100000412\n"
GZIP = {"Content-Encoding": "gzip"}
TIGHT = Limits(
    burst=5,
    uploads_per_second=0.01,
    burst_bytes=1_000_000,
    bytes_per_second=10,
    bytes_in_flight=250_000,
    screen_bytes_in_flight=150_000,
    silence_seconds=1.5,
    upload_seconds=2.5,
)


class Endpoint:
    def __init__(self, home):
        self.home = home
        self.port = home.settings.ingest_port
        self.tokens = Tokens(home)
        self.position = Position()

    def authorization(self, screen):
        return f"Bearer {self.tokens.issue([screen])[screen]}"

    def ask(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method, path, body, headers or {})
            return checked(connection.getresponse())

    def post(self, body, headers=None, screen="SP-1"):
        headers = {"Authorization": self.authorization(screen), **(headers or {})}
        return self.ask("POST", protocol.UPLOAD_PATH, body, headers)

    def begin(self, framing, sent, screen="SP-1"):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        head = f"POST /v1/uploads HTTP/1.1\r\nHost: x\r\nAuthorization: {self.authorization(screen)}\r\n"
        connection.sendall(f"{head}{framing}\r\n\r\n".encode() + sent)
        return connection

    def new_uploads(self):
        with closing(open_reader(self.home.settings.broker_url)) as reader:
            until = reader.lag(self.position).end
            delivery = reader.take(self.position, until, max_bytes=10**12, max_lines=10**12)
        self.position = delivery.position
        return [message.upload for message in delivery.messages]


def checked(answer):
    answer.text = answer.read().decode()
    assert abs(int(answer.headers[protocol.TIME_HEADER]) - time.time() * 1000) < 60_000
    assert ("Retry-After" in answer.headers) == (answer.status in (408, 429, 503))
    return answer


def answer_on(connection):
    answer = http.client.HTTPResponse(connection)
    answer.begin()
    return checked(answer)


def a_home(tmp_path_factory, broker_url):
    settings = Settings(home=tmp_path_factory.mktemp("ingest"), ingest_port=ports.free_port())
    return Home.open(replace(settings, broker_url=with_fresh_path(broker_url)))


@pytest.fixture(scope="module")
def running_endpoint(tmp_path_factory, shared_broker):
    home = a_home(tmp_path_factory, shared_broker)
    with stack.running(home, only="ingest"):
        yield Endpoint(home)


@pytest.fixture
def endpoint(running_endpoint):
    running_endpoint.new_uploads()
    return running_endpoint


def test_json_is_refused_with_the_reason_so_that_its_sender_keeps_it(endpoint):
    bodies = [b'{"plays": []}', b'\xef\xbb\xbf [\n {"seq": 1}\n]\n', b'{"seq": 1}\n{"seq": 2}\n', b'["7;1"]']
    answers = [endpoint.post(body) for body in bodies]
    answers += [endpoint.post(gzip.compress(body), GZIP) for body in bodies]
    answers += [endpoint.post(LINE, {"Content-Type": "Application/JSON; charset=utf-8"})]
    assert {(answer.status, "is JSON" in answer.text) for answer in answers} == {(415, True)}
    assert endpoint.post(gzip.compress(LINE)).status == 415
    assert endpoint.new_uploads() == []
    assert endpoint.post(LINE, {"Content-Type": "application/x-www-form-urlencoded"}).status == 202
    assert endpoint.post(b'{"damaged\n' + LINE).status == 202


def tight_app():
    settings = Settings.load()
    return create_app(Tokens(Home.open(settings)), open_publisher(settings.broker_url), TIGHT)


def serve_tightly():
    serve(Settings.load(), f"{__name__}:tight_app", TIGHT)


@pytest.fixture(scope="module")
def tight_endpoint(tmp_path_factory, shared_broker):
    home = a_home(tmp_path_factory, shared_broker)
    port = home.settings.ingest_port
    command = [sys.executable, "-c", f"from {__name__} import serve_tightly; serve_tightly()"]
    with subprocess.Popen(command, env={**os.environ, **home.settings.variables()}) as server:
        try:
            eventually(lambda: probe.answers_ok(f"http://127.0.0.1:{port}/healthz", 5))
            yield Endpoint(home)
        finally:
            server.terminate()


def test_accepted_upload_is_one_message_as_sent(endpoint):
    body = gzip.compress(LINE) + gzip.compress(LINE * 2)
    before = time.time() * 1000
    assert endpoint.post(body, GZIP, screen="東京-007").status == 202
    [upload] = endpoint.new_uploads()
    assert (upload.screen_id, upload.body, upload.gzipped) == ("東京-007", body, True)
    assert (upload.inflated_bytes, upload.newlines) == (3 * len(LINE), 3)
    assert before - 1 <= upload.received_ms <= time.time() * 1000


def test_uploads_at_the_limits_are_accepted(endpoint):
    assert endpoint.post(b"x" * protocol.MAX_UPLOAD_BYTES).status == 202
    assert endpoint.post(gzip.compress(b"x" * protocol.MAX_INFLATED_BYTES), GZIP).status == 202
    assert endpoint.post(iter([LINE, LINE])).status == 202
    sizes = [upload.inflated_bytes for upload in endpoint.new_uploads()]
    assert sizes == [protocol.MAX_UPLOAD_BYTES, protocol.MAX_INFLATED_BYTES, 2 * len(LINE)]


@pytest.mark.parametrize(
    ("make_body", "headers", "status", "words"),
    [
        (bytes, {}, 400, "empty"),
        (bytes, GZIP, 400, "empty"),
        (lambda: gzip.compress(b""), GZIP, 400, "empty"),
        (lambda: gzip.compress(LINE)[:-1], GZIP, 400, "cut short"),
        (lambda: LINE, GZIP, 400, "damaged"),
        (lambda: LINE, {"Content-Encoding": "br"}, 400, "must be gzip"),
        (lambda: LINE, {"Authorization": ""}, 401, "Bearer"),
        (lambda: LINE * 10_000, {"Authorization": "Bearer wrong"}, 401, "wrong"),
        (lambda: bytes(protocol.MAX_UPLOAD_BYTES + 1), {}, 413, "split it"),
        (lambda: bytes(20_000_000), {}, 413, "split it"),
        (lambda: iter([bytes(100_000)] * 50), {}, 413, "split it"),
        (lambda: gzip.compress(bytes(protocol.MAX_INFLATED_BYTES + 1), 1), GZIP, 413, "inflates"),
    ],
)
def test_bad_upload_gets_its_answer_and_reaches_no_broker(endpoint, make_body, headers, status, words):
    answer = endpoint.post(make_body(), headers)
    assert (answer.status, words in answer.text) == (status, True)
    assert endpoint.new_uploads() == []


def test_client_that_asks_first_is_refused_before_it_sends(endpoint):
    with endpoint.begin("Content-Length: 1000000\r\nExpect: 100-continue", b"") as connection:
        assert answer_on(connection).status == 413


@pytest.mark.parametrize(
    ("framing", "sent"),
    [("Content-Length: 1000", LINE), ("Transfer-Encoding: chunked", b"%x\r\n%s\r\n" % (len(LINE), LINE))],
)
def test_upload_cut_off_by_the_link_is_never_published(endpoint, framing, sent):
    with endpoint.begin(framing, sent) as connection:
        time.sleep(0.1)
        connection.shutdown(socket.SHUT_WR)
        assert b" 202 " not in connection.recv(1000)
    assert endpoint.post(b"after\n").status == 202
    assert [upload.body for upload in endpoint.new_uploads()] == [b"after\n"]


def test_optional_headers_are_passed_on_unless_malformed(endpoint):
    good = {protocol.AGENT_HEADER: "agent/1.0", protocol.CORRECTED_HEADER: "-5", protocol.BOOT_HEADER: "7"}
    bad = {protocol.CLOCK_HEADER: "noon\xe9", protocol.BACKLOG_HEADER: "9" * 5000, KEY_HEADER: "9"}
    bad[protocol.REPLACED_HEADER] = "1"
    assert endpoint.post(LINE, good | bad).status == 202
    assert [upload.headers for upload in endpoint.new_uploads()] == [good | {KEY_HEADER: "1"}]


def test_revoked_token_is_refused_at_once(endpoint):
    old = {"Authorization": endpoint.authorization("stolen")}
    assert endpoint.post(LINE, old).status == 202
    endpoint.tokens.revoke(["stolen"])
    assert endpoint.post(LINE, old).status == 401
    assert endpoint.post(LINE, screen="stolen").status == 202


def test_a_page_from_anywhere_may_upload_and_read_the_answer(endpoint):
    asking = {
        "Origin": "null",
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-encoding,proofplay-boot,proofplay-clock",
        "Access-Control-Request-Private-Network": "true",
    }
    preflight = endpoint.ask("OPTIONS", protocol.UPLOAD_PATH, headers=asking)
    assert preflight.status == 200
    assert "Access-Control-Allow-Credentials" not in preflight.headers
    for answer in (endpoint.post(body, {"Origin": "null"}) for body in (LINE, b"")):
        assert answer.headers["Access-Control-Allow-Origin"] == "*"
        assert {protocol.TIME_HEADER, "Retry-After"} < {
            *answer.headers["Access-Control-Expose-Headers"].split(", ")
        }


def test_dry_run_names_each_bad_line_and_reaches_no_broker(endpoint):
    def dry_run(body, headers=None):
        headers = {"Authorization": endpoint.authorization("SP-1"), **(headers or {})}
        return endpoint.ask("POST", protocol.DRY_RUN_PATH, body, headers)

    seconds = LINE.replace(b"1791205200000;1791205215020", b"1791205200;1791205215")
    body = gzip.compress(LINE + b"\n" + seconds + LINE.replace(b";1;", b";one;") + b"7,1\n")
    answer = dry_run(body, GZIP | {protocol.CLOCK_HEADER: "noon"})
    report = json.loads(answer.text)
    assert (answer.status, report["lines"], report["good"]) == (200, 4, 1)
    assert [(bad["line"], bad["reason"], bad["field"]) for bad in report["bad"]] == [
        (3, "before_first_day", "start"),
        (4, "unreadable", "seq"),
        (5, "unreadable", None),
    ]
    assert "in seconds" in report["bad"][0]["cause"]
    assert report["ignored_headers"] == [protocol.CLOCK_HEADER]
    refused = [dry_run(b"\n" * 5001), dry_run(b'{"seq": 1}'), dry_run(LINE, {"Authorization": "Bearer x"})]
    assert [answer.status for answer in refused] == [413, 415, 401]
    assert endpoint.new_uploads() == []


def test_guessing_codes_is_cut_short_and_locks_out_only_the_guesser(endpoint):
    def enrol(body, address):
        return endpoint.ask("POST", protocol.ENROL_PATH, body, {"X-Forwarded-For": f"10.9.9.9, {address}"})

    screens = [f"NEW-{number}" for number in range(12)]
    right = [json.dumps({"code": row["code"]}) for row in Enrolment(endpoint.home).make_codes(screens, "ana")]
    malformed = [
        b"",
        b"[]",
        b'{"code": 7}',
        b'{"code": "\xff"}',
        b'{"code": "A", "attempt": "1"}',
        bytes(9000),
    ]
    assert [enrol(body, "2001:db8::1").status for body in malformed] == [400] * 5 + [413]
    guesses = [enrol(json.dumps({"code": f"{n:010}"}), f"2001:db8::{n}").status for n in range(11)]
    assert guesses == [403] * 10 + [429]
    assert enrol(right[0], "2001:db8::1").status == 429
    answers = [json.loads(enrol(body, "192.0.2.7").text) for body in right]
    assert [endpoint.tokens.holder(answer["token"]).screen_id for answer in answers] == screens


def test_every_answer_tells_the_time(endpoint):
    statuses = [endpoint.ask("GET", path).status for path in ("/healthz", "/v1/uploads", "/nowhere")]
    assert statuses == [200, 405, 404]


@pytest.mark.service
def test_endpoint_without_its_broker_runs_and_tells_players_to_wait(tmp_path_factory):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        home = a_home(tmp_path_factory, f"kafka://127.0.0.1:{deaf.getsockname()[1]}")
        with stack.running(home, only="ingest"):
            assert Endpoint(home).ask("GET", "/healthz").status == 503
            assert Endpoint(home).post(LINE).status == 503


def test_screen_that_is_too_fast_slows_no_other(tight_endpoint):
    assert [tight_endpoint.post(LINE, screen="fast").status for _ in range(6)] == [202] * 5 + [429]
    assert tight_endpoint.post(LINE, screen="calm").status == 202


def test_screen_that_sends_too_much_text_slows_no_other(tight_endpoint):
    body = gzip.compress(bytes(600_000))
    assert [tight_endpoint.post(body, GZIP, "wordy").status for _ in range(3)] == [202, 202, 429]
    assert tight_endpoint.post(body, GZIP, "terse").status == 202


def test_slow_and_idle_clients_are_hung_up_on(tight_endpoint):
    token = tight_endpoint.authorization("dawdler")
    post = "POST {} HTTP/1.1\r\nHost: x\r\nAuthorization: {}\r\nContent-Length: 9000\r\n\r\n".format
    clients = {  # What each sends at once, and then every fifth of a second.
        "says nothing": ("", ""),
        "trickles its headers": ("POST /v1/uploads HTTP/1.1\r\nX: ", "x"),
        "idles after an answer": ("GET / HTTP/1.1\r\nHost: x\r\n\r\n", ""),
        "never sends its body": (post("/v1/uploads", token), ""),
        "trickles its body": (post("/v1/uploads", token), "x"),
        "trickles with no token": (post("/v1/uploads", "none"), "x"),
        "trickles to no page": (post("/nowhere", "none"), "x"),
    }

    def is_hung_up_on(first, again):
        with socket.create_connection(("127.0.0.1", tight_endpoint.port), timeout=0.2) as connection:
            connection.sendall(first.encode())
            for _ in range(100):
                try:
                    connection.sendall(again.encode())
                    if not connection.recv(10_000):
                        return True
                except ConnectionError:
                    return True
                except TimeoutError:
                    pass
        return False

    with ThreadPoolExecutor(len(clients)) as threads:
        ended = {name: threads.submit(is_hung_up_on, *sent) for name, sent in clients.items()}
    assert [name for name, each in ended.items() if not each.result()] == []


def test_client_that_never_reads_its_answers_is_hung_up_on(tight_endpoint):
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        connection.settimeout(30)
        connection.connect(("127.0.0.1", tight_endpoint.port))
        with pytest.raises(ConnectionError):
            while True:
                connection.sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n" * 100)


def test_stalled_uploads_are_bounded_then_timed_out(tight_endpoint):
    def stall(screen):
        connection = tight_endpoint.begin("Content-Length: 200000", bytes(100_000), screen)
        time.sleep(0.2)
        return connection

    with stall("A") as first:
        assert tight_endpoint.post(bytes(100_000), screen="A").status == 429
        with stall("B") as second:
            assert tight_endpoint.post(bytes(100_000), screen="C").status == 503
            assert [answer_on(connection).status for connection in (first, second)] == [408, 408]
    assert tight_endpoint.post(bytes(100_000), screen="A").status == 202


def test_upload_that_only_trickles_is_timed_out(tight_endpoint):
    with tight_endpoint.begin("Content-Length: 1000", b"", "slow") as connection:
        connection.settimeout(0.4)
        for _ in range(50):
            try:
                connection.recv(1, socket.MSG_PEEK)
                break
            except TimeoutError:
                connection.sendall(b"x")
        assert answer_on(connection).status == 408
