import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

from proofplay_dagster.local.ports import free_port


class Webhook(HTTPServer):
    """Keeps the messages that it answers with 200."""

    status = 200

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/s3cret"
        self.messages = []

    def heard(self):
        return [(message["kind"], message["state"]) for message in self.messages]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.messages.append(message)
        if self.server.status:  # Else it hangs up.
            self.send_response(self.server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


class Mailbox:
    """A real SMTP server's handler. It refuses the addresses in `refused`."""

    def __init__(self):
        self.port, self.refused, self._taken = free_port(), set(), []
        self.url = f"mailto://127.0.0.1:{self.port}?from=proofplay@example.com"

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address in self.refused:
            return "450 Try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self._taken += [(address, message) for address in envelope.rcpt_tos]
        return "250 OK"

    def collect(self):
        """What has come since the last call, by recipient. Nobody may have got two."""
        taken, self._taken = self._taken, []
        assert len(taken) == len(dict(taken))
        return dict(taken)


@pytest.fixture
def mailbox():
    mailbox = Mailbox()
    server = Controller(mailbox, "127.0.0.1", mailbox.port, server_hostname="localhost")
    server.start()
    yield mailbox
    server.stop()
