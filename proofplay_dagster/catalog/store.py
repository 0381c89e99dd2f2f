"""Reading timelines from the warehouse, and writing a plan as the next version."""

import getpass
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal
from itertools import islice
from string import Template
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from proofplay_dagster.catalog import audience_cells
from proofplay_dagster.catalog.changes import CatalogPlan, Change
from proofplay_dagster.catalog.kinds import KINDS, ORDERS, SCREENS, Key, Kind
from proofplay_dagster.catalog.terms import FOREVER, current_version
from proofplay_dagster.catalog.timeline import UNLISTED, Timeline
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

PREVIEW = 4_000_000_000  # Above every real version. Its rows have a partition of their own.

_ROWS_AN_INSERT = 50_000


class StoredTimeline(NamedTuple):
    version: int  # The one that last wrote it.
    timeline: Timeline


NEVER_STORED = StoredTimeline(0, UNLISTED)


def timelines(
    warehouse: Warehouse, kind: Kind, version: int, column: str = "", ids: Iterable[str] = ()
) -> dict[Key, StoredTimeline]:
    """The entries of a kind as of a version: all, or those whose `column` is one of `ids`."""
    sql = Template(SQL["timelines"]).substitute(
        lists="".join(f"groupArray({name}) AS all_{name}, " for name in kind.key),
        key="".join(f"{name}, " for name in kind.key),
    )
    periods = warehouse.query(
        sql,
        table=f"catalog_{kind.name}",
        version=version,
        everything=not column,
        column=column or "version",
        tables={"wanted": pa.table({"id": pa.array(set(ids), pa.string())})},
    )
    key_lists = [periods[f"all_{name}"] for name in kind.key]
    rows = _decoded(kind, periods.drop_columns([f"all_{name}" for name in kind.key]))
    entries: dict[Key, StoredTimeline] = {}
    for terms, *lists in zip(rows, *key_lists, strict=True):
        written, first_day, listed = map(terms.pop, ("version", "first_day", "listed"))
        stored = StoredTimeline(written, ((first_day, terms if listed else None),))
        parts = [
            part.as_py() if name == "item" else map(sys.intern, part.as_py())
            for name, part in zip(kind.key, lists, strict=True)
        ]
        for key in zip(*parts, strict=True) if parts else [()]:
            earlier = entries.get(key, NEVER_STORED)
            same_version = earlier.version == written
            entries[key] = (
                StoredTimeline(written, earlier.timeline + stored.timeline) if same_version else stored
            )
    return entries


@contextmanager
def draft(warehouse: Warehouse, plan: CatalogPlan) -> Iterator[Warehouse]:
    """Write the plan's rows, readable as `plan.version`. They count once the block publishes them."""
    with warehouse.exclusive_writer("catalog") as writer:
        _write(writer, plan, plan.version)
        yield writer


@contextmanager
def preview(warehouse: Warehouse, plan: CatalogPlan) -> Iterator[Warehouse]:
    """Make the catalogue that the plan would give readable as the version `PREVIEW`, until the block ends."""
    with warehouse.exclusive_writer("catalog") as writer:
        _write(writer, plan, PREVIEW)
        yield writer
        _delete_unpublished(writer, plan.base_version)


def publish(writer: Warehouse, plan: CatalogPlan, author: str | None = None, reason: str = "") -> None:
    """Make a draft count. A crash before this line leaves the catalogue as it was."""
    if plan.changes:
        row = {"version": plan.version, "author": author or getpass.getuser(), "source": plan.source}
        writer.insert("catalog_versions", pa.Table.from_pylist([{**row, "reason": reason}]))


def _write(writer: Warehouse, plan: CatalogPlan, version: int) -> None:
    if current_version(writer) != plan.base_version:
        raise ProofplayError("The catalogue has changed since these changes were shown. Load them again.")
    _delete_unpublished(writer, plan.base_version)  # A killed load's rows would count as this version's.
    for kind in KINDS.values():
        periods = (row for change in plan.changes if change.kind is kind for row in _periods(change))
        _insert(writer, f"catalog_{kind.name}", version, periods)
    _insert(writer, "catalog_changes", version, plan.rows())


def _delete_unpublished(writer: Warehouse, published: int) -> None:
    tables = [f"catalog_{name}" for name in (*KINDS, "changes")]
    sql = " UNION ALL ".join(Template(SQL["unpublished"]).substitute(table=table) for table in tables)
    for row in writer.rows(sql, version=published):
        deletion = SQL["drop_preview" if row["version"] == PREVIEW else "delete_draft"]
        writer.execute(deletion, table=row["drafted"], version=row["version"])


def _decoded(kind: Kind, periods: pa.Table) -> list[dict[str, Any]]:
    """Rows of a table as terms. `_periods` does the reverse."""
    if kind is SCREENS:
        hourly = periods["hourly_audience"].to_numpy()
        screens: list[dict[str, Any]] = periods.drop_columns("hourly_audience").to_pylist()
        for terms, hours in zip(screens, hourly, strict=True):
            usual = {True: terms["audience"], False: None, None: audience_cells.UNRECORDED}
            terms.update(audience=hours.tobytes() or usual[terms["has_audience"]], tags=tuple(terms["tags"]))
            del terms["has_audience"]
        return screens
    rows: list[dict[str, Any]] = periods.to_pylist()
    for terms in rows:
        if kind.ranged:
            terms["ranges"] = tuple(map(tuple, terms["ranges"]))
        elif kind is ORDERS and not terms["pricing"]:
            terms["price"] = None
    return rows


def _periods(change: Change) -> Iterator[dict[str, Any]]:
    last_day = FOREVER
    for first_day, terms in reversed(change.timeline):
        row = {
            **dict(zip(change.kind.key, change.key, strict=True)),
            "replaces": change.replaces,
            "first_day": first_day,
            "last_day": last_day,
            "listed": terms is not None,
            **(terms or change.before or change.after or {}),  # Nothing reads an unlisted row's terms.
        }
        if change.kind is SCREENS:
            row |= _audience_columns(row["audience"])
        elif change.kind is ORDERS:
            row["price"] = row["price"] or Decimal(0)
        yield row
        last_day = first_day - timedelta(days=1)


def _audience_columns(audience: audience_cells.Audience | None) -> dict[str, Any]:
    if isinstance(audience, bytes):
        hours = np.frombuffer(audience, np.int64)
        return {"audience": audience_cells.mean(audience), "has_audience": True, "hourly_audience": hours}
    if isinstance(audience, Decimal):
        return {"audience": audience, "has_audience": True, "hourly_audience": ()}
    return {"audience": 1, "has_audience": None if audience else False, "hourly_audience": ()}


def _insert(writer: Warehouse, table: str, version: int, rows: Iterator[dict[str, Any]]) -> None:
    schema = None
    while some := list(islice(rows, _ROWS_AN_INSERT)):
        schema = schema or writer.query(SQL["columns"], table=table).drop_columns("version").schema
        block = pa.Table.from_pylist(some, schema)
        writer.insert(table, block.append_column("version", pa.repeat(version, len(some))))
