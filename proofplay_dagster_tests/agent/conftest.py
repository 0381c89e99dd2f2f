import gzip
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from proofplay_dagster_tests.agent.bench import parse


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.answer(200)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.is_answering.wait()
        if self.server.status == 202:
            self.server.lines += map(parse, filter(None, gzip.decompress(body).decode().split("\n")))
        self.answer(self.server.status)

    def answer(self, status):
        self.server.requests.append((self.command, self.path, self.headers["Authorization"]))
        self.send_response(status)
        self.send_header("Proofplay-Time", str(time.time_ns() // 10**6))
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


class HttpServer(ThreadingHTTPServer):
    """A small server that follows the protocol, for the tests of sockets, signals and TLS."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.status, self.lines, self.requests = 202, [], []
        self.is_answering = threading.Event()
        self.is_answering.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def airings(self):
        return [(line.order, line.content, line.type) for line in self.lines if line.content]

    def handle_error(self, request, client_address):
        pass


@pytest.fixture
def start_server():
    servers = []
    yield lambda tls=None: servers.append(HttpServer(tls)) or servers[-1]
    for server in servers:
        server.is_answering.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def server(start_server):
    return start_server()
