"""The one way to ClickHouse, embedded or remote: SQL with bound values in, Arrow out."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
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

from proofplay_dagster.home import Home
from proofplay_dagster.warehouse import cluster, fence, handover, locks
from proofplay_dagster.warehouse.errors import Superseded
from proofplay_dagster.warehouse.errors import WarehouseUnavailable as WarehouseUnavailable
from proofplay_dagster.warehouse.values import within_limit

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


@dataclass(frozen=True)
class Warehouse:
    """A database whose migrations have been applied. Threads may share it.

    Every query takes its bound values as keywords, and `tables`: Arrow tables without nulls, which
    it can read by name. Send long lists that way, which is faster.
    Nothing that writes is ever sent twice.
    """

    client: Client
    home: Home
    database: str
    run_id: str = ""  # Goes with every query, for the server's query log.
    epochs: tuple[fence.Epoch, ...] = ()  # One for each writer's lock that is held.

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
        """Run a statement. A writer's is fenced, if it inserts a `SELECT`, deletes, or changes a table."""
        sql, values = within_limit(sql, values)
        guarded, needed = fence.guarded(sql, self.epochs, is_replicated=bool(self.cluster))
        with self._write(is_insert=bool(_INSERT.search(sql))):
            self.client.raw_query(
                guarded, values, self._settings(settings) | needed, external_data=_external(tables)
            )

    def insert(self, table: str, rows: pa.Table, settings: QuerySettings | None = None) -> None:
        """Insert by column name. Durable on return; atomic within one partition and a million rows."""
        if not rows.num_rows:
            return
        columns = ", ".join(map(quote_identifier, rows.column_names))
        statement = fence.guarded_rows(f"INSERT INTO {quote_identifier(table)} ({columns})", self.epochs)
        buffers = [f"{statement} FORMAT ArrowStream\n".encode(), *_serialized(_without_nullable(rows))]
        # The driver sends bytes again when a connection drops, but cannot rewind a generator.
        body: Any = (memoryview(buffer) for buffer in buffers)
        with self._write(is_insert=True):
            self.client.raw_insert("", None, body, self._settings(settings) | fence.IN_ORDER)

    @contextmanager
    def exclusive_writer(self, name: str) -> Iterator["Warehouse"]:
        """Be the only writer called `name`, waiting for the present one to finish.

        Nothing that an earlier one sent can land from then on. Write through what this yields, and only
        inside the block. A write raises `Superseded` if this lock, or one around it, has passed to another
        writer. Raises `AnotherHome`, here or at a write, unless this is the warehouse's home.
        """
        held = tuple(epoch for epoch in self.epochs if not epoch.is_over)
        if any(epoch.writer == name for epoch in held):
            yield replace(self, epochs=held)
            return
        with handover.epoch(replace(self, epochs=()), name) as epoch:
            yield replace(self, epochs=(*held, epoch))

    def _read(
        self,
        send: Callable[..., _Answer],
        sql: str,
        values: dict[str, Any],
        settings: QuerySettings | None,
        tables: Tables | None,
    ) -> _Answer:
        """Send a read, retrying while a replica refuses it, as one does when it drops a partition."""
        sql, values = within_limit(sql, values)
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
        with ExitStack() as stack:
            if is_insert and self.cluster:  # See `insert_quorum_parallel`.
                stack.enter_context(locks.hold(self.home, f"{self.database}.quorum"))
            for epoch in self.epochs:
                stack.enter_context(epoch.writing())
            with self._reachable():
                yield

    def _settings(self, extra: QuerySettings | None) -> dict[str, int | str]:
        epochs = {epoch.writer: epoch.number for epoch in self.epochs if not epoch.is_over}
        comment = {"run_id": self.run_id, "epochs": epochs}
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
            if self.epochs and fence.is_refusal(error):
                handover.latest_epoch(replace(self, epochs=()), "")  # Names the home, if another took over.
                raise Superseded(
                    f"Another writer of {' or '.join(epoch.writer for epoch in self.epochs)} has taken over, "
                    "so this one's write was refused. Nothing is lost: try again."
                ) from error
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
