"""The one way to ClickHouse, embedded or remote: SQL with bound values in, Arrow out."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from io import RawIOBase
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import pyarrow as pa
from clickhouse_connect.driver.binding import quote_identifier
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import DatabaseError, OperationalError
from clickhouse_connect.driver.external import ExternalData
from urllib3.exceptions import HTTPError

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.warehouse import cluster, handover, locks
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

Tables = Mapping[str, pa.Table]
QuerySettings = Mapping[str, int | str]

BEHIND_SECONDS = 5.0

_Answer = TypeVar("_Answer")
_INSERT = re.compile(r"(?im)^\s*INSERT\b")
_TYPES = {
    pa.bool_(): "Bool",
    pa.string(): "String",
    pa.large_string(): "String",
    pa.binary(): "String",
    pa.date32(): "Date32",
    pa.timestamp("ms", "UTC"): "DateTime64(3, 'UTC')",
    **{pa.type_for_alias(f"int{bits}"): f"Int{bits}" for bits in (8, 16, 32, 64)},
    **{pa.type_for_alias(f"uint{bits}"): f"UInt{bits}" for bits in (8, 16, 32, 64)},
}


class WarehouseUnavailable(ProofplayError):
    """No answer came. A write may or may not have happened."""


class AnotherHome(ProofplayError):
    """The warehouse is written from another home. This one can only read it."""


@dataclass(frozen=True)
class Warehouse:
    """A database whose migrations have been applied. Threads may share it.

    Every query takes its bound values as keywords, and `tables`: Arrow tables without nulls, which
    it can read by name. Send long lists that way, as a server limits the size of a value.
    Nothing that writes is ever sent twice.
    """

    client: Client
    home: Home
    database: str
    run_id: str = ""  # Goes with every query, for the server's query log.
    writer: str = ""
    turn: tuple[str, int] | None = None  # A writer's name, and when it got its lock, for `local/fence.py`.

    @property
    def zone(self) -> ZoneInfo:
        """The network's time zone."""
        return self.home.settings.timezone

    @property
    def cluster(self) -> str | None:
        return self.home.settings.clickhouse_cluster

    def query(
        self,
        sql: str,
        /,
        *,
        tables: Tables | None = None,
        settings: QuerySettings | None = None,
        **values: Any,
    ) -> pa.Table:
        """The whole result. An `Enum` or a plain `DateTime` comes as a number, so cast it in the query."""
        with self._reachable():
            data = self._read(self.client.raw_query, sql, values, settings, tables)
        return pa.ipc.open_stream(data).read_all()

    def rows(self, sql: str, /, **arguments: Any) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.query(sql, **arguments).to_pylist()
        return rows

    def row(self, sql: str, /, **arguments: Any) -> dict[str, Any]:
        """The only row of the result."""
        (row,) = self.rows(sql, **arguments)
        return row

    def value(self, sql: str, /, **arguments: Any) -> Any:
        """The only value of the result."""
        (value,) = self.row(sql, **arguments).values()
        return value

    def stream(
        self,
        sql: str,
        /,
        *,
        tables: Tables | None = None,
        settings: QuerySettings | None = None,
        **values: Any,
    ) -> Iterator[pa.RecordBatch]:
        """A result of any size, a block at a time."""
        with self._reachable(), self._read(self.client.raw_stream, sql, values, settings, tables) as response:
            yield from pa.ipc.open_stream(response)

    def execute(
        self,
        sql: str,
        /,
        *,
        tables: Tables | None = None,
        settings: QuerySettings | None = None,
        **values: Any,
    ) -> None:
        with self._write(is_insert=bool(_INSERT.search(sql))):
            self.client.raw_query(sql, values, self._settings(settings), external_data=_external(tables))

    def insert(self, table: str, rows: pa.Table, settings: QuerySettings | None = None) -> None:
        """Insert by column name. Durable on return; atomic within one partition and a million rows."""
        if not rows.num_rows:
            return
        # The driver sends bytes again when a connection drops, but cannot rewind a generator.
        body: Any = (memoryview(buffer) for buffer in _serialized(_without_nullable(rows)))
        with self._write(is_insert=True):
            self.client.raw_insert(
                quote_identifier(table), rows.column_names, body, self._settings(settings), "ArrowStream"
            )

    @contextmanager
    def exclusive_writer(self, name: str) -> Iterator["Warehouse"]:
        """Be the only writer called `name`, waiting for the present one to finish.

        Whatever its predecessor left under way has ended by then. Raises `AnotherHome`, here or at a
        write, unless this is the warehouse's home.
        """
        writer = f"{self.database}.{name}"
        if self.writer == writer:
            yield self
            return
        with locks.hold(self.home, writer):
            successor = replace(self, turn=(writer, time.monotonic_ns()))
            begun = self.home.folder("locks") / f"{writer}.begun"
            handover.fence_previous_writer(successor, writer, cut_short=begun.exists())
            begun.touch()
            try:
                yield replace(successor, writer=writer)
            except ProofplayError as error:
                if not isinstance(error, WarehouseUnavailable):  # A refusal leaves no request under way.
                    begun.unlink(missing_ok=True)
                raise
            begun.unlink(missing_ok=True)

    def owning_home(self) -> dict[str, str]:
        """The `id` and `place` of the home that may write a warehouse on a server."""
        return replace(self, turn=None).row(SQL["owning_home"])  # This must not fence a running writer.

    def _read(
        self,
        send: Callable[..., _Answer],
        sql: str,
        values: dict[str, Any],
        settings: QuerySettings | None,
        tables: Tables | None,
    ) -> _Answer:
        """Send a read, retrying while a replica refuses it, as one does when it drops a partition."""
        deadline = time.monotonic() + BEHIND_SECONDS
        while True:
            try:
                return send(
                    sql, values, self._settings(settings), "ArrowStream", external_data=_external(tables)
                )
            except DatabaseError as error:
                if error.name != cluster.BEHIND or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    @contextmanager
    def _write(self, *, is_insert: bool) -> Iterator[None]:
        takes_turns = is_insert and self.cluster  # See `insert_quorum_parallel`.
        with locks.hold(self.home, f"{self.database}.quorum") if takes_turns else nullcontext():
            self._check_home()
            with self._reachable():
                yield

    def _check_home(self) -> None:
        if not (self.turn and self.home.settings.clickhouse_url):
            return
        if (owner := self.owning_home())["id"] != locks.home_id(self.home):
            raise AnotherHome(
                f"The warehouse {self.database} is written from another home, {owner['place']}, "
                f"so {self.home.path} can only read it. If this home replaces that one, "
                "run `proofplay take-over` here."
            )

    def _settings(self, extra: QuerySettings | None) -> dict[str, int | str]:
        comment = {"run_id": self.run_id, "writer": self.writer, "turn": self.turn}
        return {"log_comment": json.dumps(comment), **(extra or {})}

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except (OperationalError, HTTPError) as error:
            raise WarehouseUnavailable(
                "The warehouse stopped answering. Nothing is lost: see `proofplay status`, then try again."
            ) from error
        except DatabaseError as error:
            if self.cluster and error.name in cluster.OUTAGES:
                raise WarehouseUnavailable(
                    f"The cluster {self.cluster} cannot serve the warehouse now ({error.name}). "
                    "Nothing is lost: check its replicas and Keeper, then try again."
                ) from error
            raise


class _Buffers(RawIOBase):
    """A file that keeps what it is given, so that a table's columns are sent without a copy."""

    def __init__(self) -> None:
        self.written: list[Any] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.written.append(data)
        return len(data)


def _without_nullable(rows: pa.Table) -> pa.Table:
    """Mark columns without nulls as such. The engine reads a nullable column at twice the cost."""
    fields = [field.with_nullable(bool(rows[field.name].null_count)) for field in rows.schema]
    return pa.Table.from_arrays(rows.columns, schema=pa.schema(fields))


def _serialized(rows: pa.Table) -> list[Any]:
    sink = _Buffers()
    with pa.ipc.new_stream(sink, rows.schema) as stream:
        stream.write_table(rows.combine_chunks())  # The engine takes a quarter of a millisecond over each.
    return sink.written


def _type_name(arrow_type: pa.DataType) -> str:
    if pa.types.is_list(arrow_type):
        return f"Array({_type_name(arrow_type.value_type)})"
    if pa.types.is_dictionary(arrow_type):
        return f"LowCardinality({_type_name(arrow_type.value_type)})"
    if pa.types.is_decimal(arrow_type):
        return f"Decimal({arrow_type.precision}, {arrow_type.scale})"
    return _TYPES[arrow_type]


def structure(schema: pa.Schema) -> str:
    """An Arrow schema as ClickHouse's list of columns."""
    return ", ".join(f"{quote_identifier(column.name)} {_type_name(column.type)}" for column in schema)


def _external(tables: Tables | None) -> ExternalData | None:
    if not tables:
        return None
    data = ExternalData()
    for name, rows in tables.items():
        data.add_file(
            file_name=name,
            data=b"".join(_serialized(rows)),
            fmt="ArrowStream",
            structure=structure(rows.schema),
        )
    return data
