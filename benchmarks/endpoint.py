"""The endpoint on a durable broker: `python benchmarks/endpoint.py [--broker kafka|rabbitmq]`.

Two loads from a fleet's worth of screens, each checked against what the broker then holds:
a steady one over kept-alive connections, and the end of a blackout, when every screen connects at once.
The load comes from this process, so it shares the machine's cores with the endpoint and the broker.

With --warehouse, the loads are instead the same even rate of uploads twice: while the warehouse answers heavy
queries without a pause, and when it is stopped.
"""

import asyncio
import gzip
import itertools
import resource
import statistics
import tempfile
import threading
import time
import uuid
from collections import Counter
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import click

from player_agent.protocol import UPLOAD_PATH
from proofplay_dagster.broker.connect import open_reader
from proofplay_dagster.broker.interface import Position
from proofplay_dagster.cli.output import Row, format_option, print_rows
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.local import ports, services, stack
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.broker import rabbitmq_server

LINES_PER_UPLOAD = 139
HEAVY_QUERY = "SELECT uniqExact(cityHash64(number)) FROM numbers_mt(10000000)"


@dataclass
class Load:
    port: int
    statuses: Counter[int] = field(default_factory=Counter)  # 0 is a connection that failed.
    latencies: list[float] = field(default_factory=list)

    async def connection(self, requests: Iterator[bytes], due: Iterator[float] | None) -> None:
        began = time.perf_counter()
        try:
            reader, writer = await asyncio.open_connection(ports.LOOPBACK, self.port)
            with closing(writer):
                for request in requests:
                    if due:  # Timed from when it was due, so that a stall counts for all that it delays.
                        began = next(due)
                        await asyncio.sleep(began - time.perf_counter())
                    writer.write(request)
                    head = await reader.readuntil(b"\r\n\r\n")
                    await reader.readline()  # Every answer is one sentence.
                    self.statuses[int(head.split()[1])] += 1
                    self.latencies.append(time.perf_counter() - began)
                    began = time.perf_counter()
        except (OSError, EOFError):
            self.statuses[0] += 1


def requests_of(tokens: dict[str, str]) -> list[bytes]:
    """The endpoint does not read the lines, so all screens send the same ones, with random UUIDs."""
    starts = (1_791_205_200_000 + 15_020 * seq for seq in range(LINES_PER_UPLOAD))
    lines = (
        f"7;{seq};PI-{seq % 25:03};spot-{seq % 25};play;{start};{start + 15_000};SP-00123;{uuid.uuid4()}\n"
        for seq, start in enumerate(starts, 1)
    )
    body = gzip.compress("".join(lines).encode())
    return [
        f"POST {UPLOAD_PATH} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Encoding: gzip\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        + body
        for token in tokens.values()
    ]


def measure(home: Home, name: str, connections: list[Iterator[bytes]], rate: int = 0) -> Row:
    async def together(tasks: list[Coroutine[None, None, None]]) -> None:
        await asyncio.gather(*tasks)

    load = Load(home.settings.ingest_port)
    with services.broker_url(home) as url, closing(open_reader(url)) as reader:
        before = reader.lag(Position()).uploads
        began = time.perf_counter()
        due = itertools.count(began, 1 / rate) if rate else None
        asyncio.run(together([load.connection(requests, due) for requests in connections]))
        seconds = time.perf_counter() - began
        stored = reader.lag(Position()).uploads - before
    if stored != load.statuses[202] or load.statuses.keys() != {202}:
        raise click.ClickException(f"{name}: the answers were {dict(load.statuses)}; stored: {stored}.")
    percentiles = statistics.quantiles(load.latencies, n=100)
    return {
        "load": name,
        "connections": len(connections),
        "uploads": stored,
        "uploads_per_second": round(stored / seconds),
        "p50_ms": round(percentiles[49] * 1000),
        "p99_ms": round(percentiles[98] * 1000),
    }


@contextmanager
def busy_warehouse(home: Home) -> Iterator[None]:
    """The embedded engine, which stops when the block ends."""
    is_over = threading.Event()

    def query() -> None:
        while not is_over.is_set():
            warehouse.value(HEAVY_QUERY)

    with open_warehouse(home) as warehouse, ThreadPoolExecutor(1) as thread:
        querying = thread.submit(query)
        try:
            yield
        finally:
            is_over.set()
        querying.result()


@click.command(help=__doc__)
@click.option("--screens", default=15_000, show_default=True)
@click.option("--connections", default=128, show_default=True)
@click.option("--uploads", default=45_000, show_default=True, help="In the steady load.")
@click.option("--broker", type=click.Choice(["kafka", "rabbitmq"]), default="kafka", show_default=True)
@click.option("--warehouse", is_flag=True, help="Measure with the warehouse busy, and stopped.")
@click.option("--rate", default=200, show_default=True, help="Uploads a second, for 20 s, with --warehouse.")
@format_option
def main(
    screens: int, connections: int, uploads: int, broker: str, warehouse: bool, rate: int, output_format: str
) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(screens + 1000, most), most))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        settings = replace(Settings.load(), home=Path(folder), broker_url=None, clickhouse_url=None)
        home = Home.open(replace(settings, ingest_host=ports.LOOPBACK, ingest_port=ports.free_port()))
        requests = requests_of(Tokens(home).issue(f"SP-{number:05}" for number in range(screens)))
        if broker == "rabbitmq":
            home = Home(replace(home.settings, broker_url=rabbitmq_server.url(home)))
            running.enter_context(rabbitmq_server.running(home))
        running.enter_context(stack.running(home, only="ingest"))
        endless = itertools.cycle(requests)

        def shared(count: int) -> list[Iterator[bytes]]:
            return [itertools.islice(endless, count)] * connections

        if warehouse:
            measure(home, "warming up", shared(2 * rate), rate)
            with busy_warehouse(home):
                rows = [measure(home, "warehouse busy", shared(20 * rate), rate)]
            rows.append(measure(home, "warehouse stopped", shared(20 * rate), rate))
        else:
            rows = [
                measure(home, "steady", shared(uploads)),
                measure(home, "blackout", [iter([request]) for request in requests]),
            ]
    print_rows(rows, output_format)


if __name__ == "__main__":
    main()
