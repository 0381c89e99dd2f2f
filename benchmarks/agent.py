"""The player agent's cost: memory, time to record, bytes on the wire and writes to the card.

    python benchmarks/agent.py [--python /path/to/python3.9]

Resident memory includes the interpreter and its shared libraries. The limit on it is for a screen that
is online. Linux only. Exits 1 if a figure is over its limit.
"""

import argparse
import gzip
import ipaddress
import json
import logging
import os
import ssl
import subprocess
import sys
import tempfile
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from random import Random

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from player_agent.link import Answer, Request
from player_agent.protocol import TIME_HEADER
from proofplay_dagster.cli.output import print_rows
from proofplay_dagster.days import DAY_MS, now_ms
from proofplay_dagster.simulator.machine import Machine
from proofplay_dagster.simulator.screen import Screen, Spot

ROOT = Path(__file__).parents[1]

# The full load's screen: 25 spots in the loop, 139 plays a quarter of an hour, around the clock.
LOOP = [
    Spot(f"PI-2026-{number:03}", f"spot-{number * 37}-{seconds}s", seconds)
    for number, seconds in enumerate((5,) * 19 + (10,) * 5 + (17,))
]

RECORDING = """
import sys, time
from player_agent import Agent
agent = Agent(sys.argv[1], "SP-00123", "token", sys.argv[2], runtime=sys.argv[3], ca_file=sys.argv[4])
spots = [(f"PI-2026-{number:03}", f"spot-{number}") for number in range(25)] * 40
rounds = []
for _ in range(51):
    began = time.perf_counter()
    for order_id, content_id in spots:
        with agent.play(order_id, content_id):
            pass
    rounds.append((time.perf_counter() - began) / len(spots) * 1e6)
print(sorted(rounds)[len(rounds) // 2])
"""


class CountingLink:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.bytes = self.plays = 0

    def exchange(self, request: Request, now_ms: int | None) -> Answer:
        if request.body:
            self.bytes += len(request.body)
            self.plays += sum(map(gzip.decompress(request.body).count, (b";play;", b";partial;")))
        return Answer(202 if request.body else 200, {TIME_HEADER.lower(): str(self._machine.true_ms)})

    def hang_up(self) -> None:
        pass


def simulate(days: int, is_offline: bool) -> tuple[Screen, CountingLink]:
    random = Random(0)
    machine = Machine(now_ms() - (days + 1) * DAY_MS, random)
    link = CountingLink(machine)
    screen = Screen("SP-00123", "token", LOOP, machine, link, random)
    screen.link.is_down = is_offline
    screen.at(machine.true_ms, screen.open)
    screen.run(machine.true_ms + days * DAY_MS)
    return screen, link


class Accepting(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(202 if self.command == "POST" else 200)
        self.send_header(TIME_HEADER, str(now_ms()))
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve_tls(folder: Path) -> tuple[str, str]:
    """A server's URL, and a file with its certificate among all those of the system, as a player loads."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=ingest")
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "server.pem").write_bytes(certificate + secret)
    system = ssl.get_default_verify_paths().cafile
    (folder / "trusted.pem").write_bytes((Path(system).read_bytes() if system else b"") + certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    server = HTTPServer(("127.0.0.1", 0), Accepting)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"https://127.0.0.1:{server.server_port}", str(folder / "trusted.pem")


def peak_megabytes(python: str, url: str, ca_file: str, screen: Screen) -> float:
    """Of a daemon that starts on `screen`'s card, and uploads all that is on it."""
    with tempfile.TemporaryDirectory() as spool, tempfile.TemporaryDirectory(dir="/dev/shm") as runtime:
        for name in screen.machine.card.names():
            Path(spool, name).write_bytes(screen.machine.card.read(name))
        options = ["--url", url, "--ca-file", ca_file, "--screen", screen.screen_id]
        with subprocess.Popen(
            [
                python,
                "-m",
                "player_agent",
                "run",
                "--stdin",
                *options,
                "--spool",
                spool,
                "--runtime",
                runtime,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=ROOT,
            env={**os.environ, "PROOFPLAY_AGENT_TOKEN": "token"},
            bufsize=0,
        ) as daemon:
            assert daemon.stdin and daemon.stdout
            daemon.stdin.write(b'{"type": "flush"}\n')
            status = json.loads(daemon.stdout.readline())
            assert status["uploaded"], status
            peak = Path(f"/proc/{daemon.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    return int(peak) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter that runs the agent")
    python = parser.parse_args().python

    logging.disable()
    healthy, link = simulate(1, is_offline=False)
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory(dir="/dev/shm") as runtime:
        url, ca_file = serve_tls(Path(folder))
        # An installed agent is already compiled, and compiling would count toward the peak.
        os.environ.update(PYTHONPYCACHEPREFIX=f"{folder}/compiled", PYTHONDONTWRITEBYTECODE="")
        peak_megabytes(python, url, ca_file, healthy)
        recording = [python, "-c", RECORDING, url, f"{folder}/spool", runtime, ca_file]
        figures = [
            ("peak resident memory over TLS, MB", peak_megabytes(python, url, ca_file, healthy), 25),
            ("the same, clearing 30 days", peak_megabytes(python, url, ca_file, simulate(30, True)[0]), None),
            ("recording a play, µs", float(subprocess.check_output(recording, cwd=ROOT)), 20),
            ("upload bodies, bytes a play", link.bytes / link.plays, 18),
            ("file writes a day", healthy.machine.card.writes, 400),
        ]
    print_rows(
        [{"figure": name, "measured": round(value, 1), "limit": limit} for name, value, limit in figures],
        "table",
    )
    sys.exit(any(limit and value > limit for _, value, limit in figures))


if __name__ == "__main__":
    main()
