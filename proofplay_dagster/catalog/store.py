"""Reading timelines from the warehouse, and writing a plan as the next version."""

import getpass
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from proofplay_dagster.catalog.changes import Plan
from proofplay_dagster.catalog.kinds import KINDS, Key, Kind, Terms
from proofplay_dagster.catalog.terms import FOREVER, current_version
from proofplay_dagster.catalog.timeline import UNLISTED, Timeline
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_ROWS_AN_INSERT = 100_000


class Stored(NamedTuple):
    version: int
    timeline: Timeline


NEVER_STORED = Stored(0, UNLISTED)


def timelines(
    warehouse: Warehouse, kind: Kind, version: int, column: str = "", ids: Iterable[str] = ()
) -> dict[Key, Stored]:
    """The entries of a kind as of a version: all, or those whose `column` is one of `ids`."""
    found: dict[Key, Stored] = {}
    periods = warehouse.query(
        SQL["timelines"],
        table=f"catalog_{kind.name}",
        first=kind.key[0],
        last=kind.key[-1],
        version=version,
        everything=not column,
        column=column or kind.key[0],
        tables={"wanted": pa.table({"id": pa.array(set(ids), pa.string())})},
    )
    names = {"ranges", "has_bookings", *(column.term for column in kind.terms)}
    id_lists = [periods["firsts"], periods["lasts"]][: len(kind.key)]
    for terms, *lists in zip(periods.drop_columns(["firsts", "lasts"]).to_pylist(), *id_lists, strict=True):
        written, first_day, listed = map(terms.pop, ("version", "first_day", "listed"))
        terms = {name: terms[name] for name in terms if name in names}
        if kind.ranged:
            terms["ranges"] = tuple(map(tuple, terms["ranges"]))
        stored = Stored(written, ((first_day, terms if listed else None),))
        for key in zip(*(map(sys.intern, part.as_py()) for part in lists), strict=True):
            earlier = found.get(key, NEVER_STORED)
            same_version = earlier.version == written
            found[key] = Stored(written, earlier.timeline + stored.timeline) if same_version else stored
    return found


@contextmanager
def draft(warehouse: Warehouse, plan: Plan) -> Iterator[Warehouse]:
    """Write the plan's rows, readable as `plan.version`. They go again unless the block publishes them."""
    with warehouse.exclusive_writer("catalog") as writer:
        if current_version(writer) != plan.base_version:
            raise ProofplayError("The catalogue has changed since these changes were shown. Load them again.")
        _delete_drafts(writer)  # A killed load's rows would otherwise count as part of this version.
        for kind in KINDS.values():
            _insert(writer, f"catalog_{kind.name}", plan.version, _periods(plan, kind))
        _insert(writer, "catalog_changes", plan.version, plan.rows())
        yield writer
        _delete_drafts(writer)


def publish(writer: Warehouse, plan: Plan, author: str | None = None) -> None:
    """Make a draft count. A crash before this line leaves the catalogue as it was."""
    if plan.changes:
        row = {"version": plan.version, "author": author or getpass.getuser(), "source": plan.source}
        writer.insert("catalog_versions", pa.Table.from_pylist([row]))


def _delete_drafts(writer: Warehouse) -> None:
    version = current_version(writer)
    for name in (*KINDS, "changes"):
        if writer.value(SQL["has_draft"], table=f"catalog_{name}", version=version):
            writer.execute(SQL["delete_draft"], table=f"catalog_{name}", version=version)


def _periods(plan: Plan, kind: Kind) -> Iterator[dict[str, Any]]:
    for change in plan.changes:
        if change.kind is kind:
            last_day: date = FOREVER
            for first_day, terms in reversed(change.timeline):
                filler: Terms = change.before or change.after or {}  # Nothing reads an unlisted row's terms.
                yield {
                    **dict(zip(kind.key, change.key, strict=True)),
                    "replaces": change.replaces,
                    "first_day": first_day,
                    "last_day": last_day,
                    "listed": terms is not None,
                    **(terms or filler),
                }
                last_day = first_day - timedelta(days=1)


def _insert(writer: Warehouse, table: str, version: int, rows: Iterator[dict[str, Any]]) -> None:
    schema = None
    while some := list(islice(rows, _ROWS_AN_INSERT)):
        schema = schema or writer.query(SQL["columns"], table=table).select(list(some[0])).schema
        block = pa.Table.from_pylist(some, schema)
        writer.insert(table, block.append_column("version", pa.repeat(version, len(some))))
