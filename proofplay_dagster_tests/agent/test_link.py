import ipaddress
import select
import socket
import socketserver
import ssl
import threading
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from player_agent import Agent, AgentError, link
from player_agent.link import HttpLink, Request

PROBE = Request("GET", "/healthz", {})
EMPTY_GZIP = bytes.fromhex("1f8b080000000000020303000000000000000000")
UPLOAD = Request("POST", "/v1/uploads", {"Authorization": "Bearer token"}, EMPTY_GZIP)


def in_days(days):
    return datetime.now(UTC) + timedelta(days=days)


@pytest.fixture
def start_tls_server(start_server, tmp_path):
    """Returns the server, and the file that makes a client trust it."""

    def start(first_day=-1, last_day=1, address="127.0.0.1"):
        key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=ingest")
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), 1, in_days(first_day), in_days(last_day))
            .add_extension(
                x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))]), False
            )
            .sign(key, hashes.SHA256())
        )
        pem, path = serialization.Encoding.PEM, tmp_path / "server.pem"
        secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        path.write_bytes(certificate.public_bytes(pem) + secret)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(path)
        return start_server(tls), str(path)

    return start


def uploads(server, tmp_path, **options):
    with Agent(
        server.url, "LIFT-1", "token", tmp_path / "spool", runtime=tmp_path / "ram", **options
    ) as agent:
        return agent.flush()


def test_trusted_certificate_is_accepted_and_an_unknown_one_is_not(start_tls_server, tmp_path):
    server, ca_file = start_tls_server()
    assert not uploads(server, tmp_path)
    assert server.requests == []
    assert uploads(server, tmp_path, ca_file=ca_file)


@pytest.mark.parametrize(
    "certificate",
    [{"address": "127.0.0.2"}, {"first_day": -9, "last_day": -1}, {"first_day": 9, "last_day": 10}],
    ids=["another name", "expired", "not yet valid"],
)
def test_token_is_never_shown_to_a_bad_certificate(start_tls_server, tmp_path, certificate):
    server, ca_file = start_tls_server(**certificate)
    assert not uploads(server, tmp_path, ca_file=ca_file)
    assert not any(token for _, _, token in server.requests)


def test_board_whose_clock_is_behind_the_certificate_can_ask_the_time_and_then_upload(start_tls_server):
    server, ca_file = start_tls_server(first_day=80, last_day=90)
    trusting, doubting = HttpLink(server.url, ca_file), HttpLink(server.url)
    assert trusting.exchange(PROBE, None).status == 200
    assert trusting.exchange(UPLOAD, int(in_days(83).timestamp() * 1000)).status == 202
    trusting.hang_up()
    with pytest.raises(OSError, match="certificate verify failed"):
        doubting.exchange(PROBE, None)


class Proxy(socketserver.StreamRequestHandler):
    """A building's proxy, which wants a login. It connects only to the test's server."""

    rbufsize = 0

    def handle(self):
        head = b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n")) + b"\r\n"
        self.server.seen += head
        if b"Proxy-Authorization: Basic " + b64encode(b"lift:p@ss/word") not in head:
            self.wfile.write(b"HTTP/1.1 407 Login\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            return
        with socket.create_connection(self.server.behind.server_address) as upstream:
            if head.startswith(b"CONNECT"):
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                upstream.sendall(head)
            other = {upstream: self.connection, self.connection: upstream}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                self.server.seen += data
                other[ready].sendall(data)


@pytest.mark.parametrize("is_tls", [True, False])
def test_agent_goes_through_a_proxy_that_never_sees_a_token_under_tls(
    start_tls_server, server, tmp_path, is_tls
):
    server, ca_file = start_tls_server() if is_tls else (server, None)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.seen, proxy.behind, proxy.daemon_threads = b"", server, True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        address = f"127.0.0.1:{proxy.server_address[1]}"
        assert not uploads(server, tmp_path, ca_file=ca_file, proxy=address)
        assert server.requests == []
        assert uploads(server, tmp_path, ca_file=ca_file, proxy=f"http://lift:p%40ss%2Fword@{address}/")
        proxy.shutdown()
    target = f"127.0.0.1:{server.server_port}"
    assert (f"CONNECT {target} " if is_tls else f"POST http://{target}/v1/uploads ").encode() in proxy.seen
    assert (b"Bearer token" in proxy.seen) != is_tls
    for wrong in (f"http://lift:sesame/1@{address}", f"socks5://lift:sesame@{address}"):
        with pytest.raises(AgentError, match="The proxy is not") as refusal:
            HttpLink(server.url, proxy=wrong)
        assert "sesame" not in str(refusal.value)


def test_redirect_is_not_followed(server, tmp_path):
    server.status = 307
    assert not uploads(server, tmp_path)
    assert {path for _, path, token in server.requests if token} == {"/v1/uploads"}


@pytest.mark.parametrize("limit", ["SILENCE_SECONDS", "DEADLINE_SECONDS"])
def test_server_that_never_answers_is_given_up_on(server, monkeypatch, limit):
    monkeypatch.setattr(link, limit, 0.1)
    server.is_answering.clear()
    with pytest.raises(OSError, match=r"timed out|closed connection"):
        HttpLink(server.url).exchange(UPLOAD, None)
