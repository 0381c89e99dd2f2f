"""The real endpoint behind a building's bad link, and a network that sells SODA at 0.35 a play."""

import gzip
import threading
from contextlib import contextmanager

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response

from player_agent import protocol
from proofplay_dagster.billing import amendments
from proofplay_dagster.broker.connect import open_publisher
from proofplay_dagster.days import now_ms
from proofplay_dagster.ingest.endpoint import create_app
from proofplay_dagster.ingest.enrolment import Enrolment
from proofplay_dagster.ingest.limits import Limits
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.local import probe
from proofplay_dagster_tests.agent.bench import parse
from proofplay_dagster_tests.local.waiting import eventually

CATALOG = {
    "screens.csv": "screen_id,venue,city\nLIFT-1,Ipê,São Paulo\nMALL-1,Rio Negro,Manaus\n",
    "orders.csv": "order_id,advertiser,seller,starts_on,ends_on,pricing,price,contracted,spot_seconds\n"
    "SODA,Aurora,north,2026-01-01,2099-01-01,per_play,0.35,1000000,2\n",
}


class Site:
    """An ASGI application between the players and the endpoint."""

    def __init__(self, network):
        self.network = network
        home = network.home
        self.url = f"http://127.0.0.1:{home.settings.ingest_port}"
        self.enrolment = Enrolment(home)
        self._endpoint = create_app(Tokens(home), open_publisher(home.settings.broker_url), Limits())
        self.is_offline = False
        self.loses_answers = False
        self.intercept = lambda lines: (
            None
        )  # Gives the status and headers of an answer in the endpoint's place.
        self.lag_ms = 0  # How far in the past the players live. To the endpoint, all they send is a backlog.
        self.uploads = []  # The lines of each that reached the endpoint.
        self.attempts = 0

    def now_ms(self):
        return now_ms() - self.lag_ms

    def code(self, screen="LIFT-1"):
        return self.enrolment.make_codes([screen], "ana")[0]["code"]

    def bill(self):
        """Airings by their verdict, once the books balance."""
        self.network.catch_up()
        self.network.books()
        return self.network.plays_by_reason()

    def starts(self):
        sql = "SELECT toUnixTimestamp64Milli(started_at) AS ms FROM plays ORDER BY ms"
        return self.network.warehouse.query(sql)["ms"].to_pylist()

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._endpoint(scope, receive, send)
        body, more = b"", True
        while more:
            event = await receive()
            body, more = body + event.get("body", b""), event.get("more_body")
        if self.is_offline:
            return await _break_off(send)
        if scope["method"] == "POST" and scope["path"] == protocol.UPLOAD_PATH:
            self.attempts += 1
            text = gzip.decompress(body) if "content-encoding" in Headers(scope=scope) else body
            lines = [parse(line) for line in text.decode().split("\n") if line]
            if answer := self.intercept(lines):
                readable = {"Access-Control-Allow-Origin": "*", "Access-Control-Expose-Headers": "*"}
                return await Response(None, answer[0], answer[1] | readable)(scope, receive, send)
            self.uploads.append(lines)
        _shift(MutableHeaders(scope=scope), protocol.CLOCK_HEADER, self.lag_ms)
        is_lost = self.loses_answers and scope["method"] == "POST"

        async def whole():
            return {"type": "http.request", "body": body}

        async def pass_on(message):
            if message["type"] == "http.response.start":
                _shift(MutableHeaders(scope=message), protocol.TIME_HEADER, -self.lag_ms)
            if not is_lost:
                await send(message)

        await self._endpoint(scope, whole, pass_on)
        return await _break_off(send) if is_lost else None


def _shift(headers, name, ms):
    if name in headers:
        headers[name] = str(int(headers[name]) + ms)


async def _break_off(send):
    """The server closes a connection whose answer is left unfinished."""
    await send({"type": "http.response.start", "status": 502, "headers": [(b"content-length", b"9")]})


@contextmanager
def running(network, folder):
    folder.mkdir()
    for name, text in CATALOG.items():
        (folder / name).write_text(text, "utf-8")
    amendments.load(network.warehouse, [folder])
    site = Site(network)
    port = network.home.settings.ingest_port
    server = uvicorn.Server(
        uvicorn.Config(site, port=port, log_config=None, proxy_headers=False, timeout_keep_alive=300)
    )
    (thread := threading.Thread(target=server.run, daemon=True)).start()
    try:
        eventually(lambda: probe.answers_ok(f"{site.url}/healthz", 5))
        yield site
    finally:
        server.should_exit = True
        thread.join(30)
