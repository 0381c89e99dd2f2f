"""Some plays taken through the real import and summaries in a scratch database, with every step retried."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote, urlsplit

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.home import Home
from proofplay_dagster.operations.doctor.findings import Finding
from proofplay_dagster.pipeline.checks import reconciliation
from proofplay_dagster.pipeline.importing import batches, importer, raw
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster.settings import Settings
from proofplay_dagster.sql import statements
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.warehouse import cluster
from proofplay_dagster.warehouse.client import QuerySettings, Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster.warehouse.errors import Superseded, WarehouseUnavailable
from proofplay_dagster.warehouse.fence import Epoch

SQL = statements(__file__)

PLAYS = 30
_SCREEN = "DOCTOR"
_LEDGERS = ("raw_batches", "staged_batches", "loaded_batches")


class _CutShort(WarehouseUnavailable):
    pass


@dataclass(frozen=True)
class _Failing(Warehouse):
    """Fails once before each of some ledgers' rows, as an importer that is killed at that moment does."""

    ledgers: set[str] = field(default_factory=set)

    def insert(self, table: str, rows: pa.Table, settings: QuerySettings | None = None) -> None:
        self._fail(f"INSERT INTO {table} ")
        super().insert(table, rows, settings)

    def execute(self, sql: str, /, **arguments: Any) -> None:
        self._fail(sql)
        super().execute(sql, **arguments)

    def _fail(self, sql: str) -> None:
        for ledger in [ledger for ledger in self.ledgers if f"INSERT INTO {ledger} " in sql]:
            self.ledgers.remove(ledger)
            raise _CutShort


def check(server: Warehouse, url: str) -> Iterator[Finding]:
    with open_state(server.home).lock("doctor"), _scratch(server, url) as warehouse:
        yield _count_once(warehouse)
        yield _refuse_late_writes(warehouse)


@contextmanager
def _scratch(server: Warehouse, url: str) -> Iterator[Warehouse]:
    """With a home of its own, so that its locks and journals are not the network's."""
    name, real = f"{server.database}__doctor", server.home.settings
    dropping = cluster.on(server.cluster, SQL["drop"])
    server.execute(dropping, name=name)  # An interrupted check leaves it.
    try:
        with TemporaryDirectory() as folder:
            settings = Settings(
                home=Path(folder),
                cache=real.cache,
                timezone=real.timezone,
                clickhouse_url=urlsplit(url)._replace(path=f"/{quote(name)}").geturl(),
                clickhouse_cluster=real.clickhouse_cluster,
            )
            with open_warehouse(Home(settings)) as warehouse:
                yield warehouse
    finally:
        server.execute(dropping, name=name)


def _count_once(warehouse: Warehouse) -> Finding:
    upload = _an_upload()
    failing = _Failing(**vars(warehouse), ledgers=set(_LEDGERS))
    for _ in range(len(_LEDGERS) + 1):  # Until it is stored, and then again as if its answer had been lost.
        with suppress(_CutShort):
            importer.import_stored(failing, [raw.table([upload], ["doctor"], raw.PLAYER)])
    for day in watermarks.stale_days(warehouse):
        summarizing.refresh(warehouse, day, Stopwatch())
    books = reconciliation.everything(warehouse)
    counted = warehouse.row(SQL["counted"])
    if failing.ledgers or books.problems or not books.counts.duplicates or set(counted.values()) != {PLAYS}:
        detail = (
            f"Of {PLAYS} plays, {counted['stored']} were stored and {counted['summarized']} summarized after "
            "retries. Do not bill from this server. Check that no proxy or profile changes its inserts."
        )
        return Finding("round trip", "unsafe", " ".join([*map(str, books.problems), detail]))
    detail = f"{PLAYS} plays counted once, though they were resent and each step was cut short and retried."
    return Finding("round trip", "ok", detail)


def _refuse_late_writes(warehouse: Warehouse) -> Finding:
    with warehouse.exclusive_writer(batches.WRITER) as writer:
        replaced = replace(writer, epochs=(Epoch(batches.WRITER, writer.epochs[0].number - 1),))
        before = warehouse.row(SQL["rows"])
        for statement in ("late_insert", "late_deletion", "late_drop"):
            with suppress(Superseded):
                replaced.execute(SQL[statement])
        with suppress(Superseded):
            replaced.insert("source_zones", pa.table({"screen_id": [_SCREEN], "timezone": ["UTC"]}))
        if warehouse.row(SQL["rows"]) == before:
            return Finding("fence", "ok", "A replaced writer's inserts and deletions were refused.")
    detail = "The server ran a replaced writer's statement. Use a version of ClickHouse that the docs name."
    return Finding("fence", "unsafe", detail)


def _an_upload() -> Upload:
    now_ms = days.now_ms()
    starts = [now_ms - 600_000 + 10_000 * nth for nth in range(PLAYS)]
    text = "".join(
        f"1;{seq};ORDER;spot;play;{start};{start + 10_000};{_SCREEN};{uuid.uuid4()}\n"
        for seq, start in enumerate(starts, 1)
    ).encode()
    return Upload(_SCREEN, now_ms, text, inflated_bytes=len(text), newlines=PLAYS)
