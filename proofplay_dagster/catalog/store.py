"""Reading timelines from the warehouse, and writing a plan as the next version."""

import getpass
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal
from itertools import chain
from string import Template
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster.catalog import audience_cells, coded
from proofplay_dagster.catalog.changes import CatalogPlan, Change
from proofplay_dagster.catalog.coded import Coded
from proofplay_dagster.catalog.kinds import KINDS, ORDERS, SCREENS, Key, Kind
from proofplay_dagster.catalog.terms import FOREVER, current_version
from proofplay_dagster.catalog.timeline import UNLISTED, Timeline
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.rows import Row
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

PREVIEW = 4_000_000_000  # Above every real version. Its rows have a partition of their own.

_ROWS_AN_INSERT = 50_000

_Block = list[tuple[Row, Sequence[str]]]  # Rows, each with the screens for which it is written again.


class StoredTimeline(NamedTuple):
    version: int  # The one that last wrote it.
    timeline: Timeline


NEVER_STORED = StoredTimeline(0, UNLISTED)


def timelines(
    warehouse: Warehouse, kind: Kind, version: int, column: str = "", ids: Iterable[str] = ()
) -> dict[Key, StoredTimeline]:
    """The entries of a kind as of a version: all, or those whose `column` is one of `ids`."""
    keys, entries = timeline_columns(warehouse, kind, version, column, ids)
    return dict(zip(coded.tuples(keys, np.arange(len(entries))), entries, strict=True))


def timeline_columns(
    warehouse: Warehouse, kind: Kind, version: int, column: str = "", ids: Iterable[str] = ()
) -> tuple[list[Coded[Any]], Coded[StoredTimeline]]:
    """The same `timelines` as columns: those of the key, and that of the entries."""
    keys, periods = _stored_periods(warehouse, kind, version, column, ids)
    entry_of_period, firsts = coded.combinations(keys, len(periods))
    return [key.take(firsts) for key in keys], _assembled(periods, entry_of_period, len(firsts))


def timelines_of(
    warehouse: Warehouse, kind: Kind, version: int, keys: Sequence[Coded[Any]]
) -> Coded[StoredTimeline]:
    """The entry that each row of `keys` names, as of a version. No two rows may name the same one."""
    size = len(keys[0])
    ids = keys[0].take(coded.combinations(keys[:1], size)[1])
    stored_keys, periods = _stored_periods(warehouse, kind, version, kind.key[0], ids)
    both = map(coded.unified, zip(keys, stored_keys, strict=True))
    entry_of_period = coded.combinations(both, size + len(periods))[0][size:]
    wanted = np.flatnonzero(entry_of_period < size)
    return _assembled(periods.take(wanted), entry_of_period[wanted], size)


def _stored_periods(
    warehouse: Warehouse, kind: Kind, version: int, column: str, ids: Iterable[str]
) -> tuple[list[Coded[Any]], Coded[StoredTimeline]]:
    """The keys of the table's rows, and each row as a timeline of one period, by version and day."""
    others = [name for name in kind.key if name != "screen_id"]
    sql = Template(SQL["timelines"]).substitute(
        lists="".join(f"groupArray({name}) AS all_{name}, " for name in others),
        others="".join(f"{name}, " for name in others),
        screen="screen_id" if "screen_id" in kind.key else "''",
    )
    table = warehouse.query(
        sql,
        table=f"catalog_{kind.name}",
        version=version,
        everything=not column,
        column=column or "version",
        tables={"wanted": pa.table({"id": pa.array(set(ids), pa.string())})},
    )
    periods = []
    for terms in _decoded(kind, table.select([n for n in table.column_names if not n.startswith("all_")])):
        written, first_day, listed = map(terms.pop, ("version", "first_day", "listed"))
        periods.append(StoredTimeline(written, ((first_day, terms if listed else None),)))

    def flat(lists: pa.ChunkedArray) -> Coded[Any]:
        return coded.from_arrow(pc.list_flatten(lists))

    def parents(lists: pa.ChunkedArray) -> coded.Codes:
        return np.repeat(np.arange(len(lists), dtype=np.int32), pc.list_value_length(lists).to_numpy())

    screens = pc.list_flatten(table["all_screen_ids"])
    group = parents(screens)
    keys = [flat(table[f"all_{name}"]).take(group) if name in others else flat(screens) for name in kind.key]
    return keys, Coded(parents(table["all_screen_ids"]), periods).take(group)


def _assembled(
    periods: Coded[StoredTimeline], entry_of_period: coded.Codes, size: int
) -> Coded[StoredTimeline]:
    """Each entry's periods in the last version that wrote it. Entries with the same history share them."""

    def extended(pair: tuple[StoredTimeline, ...]) -> StoredTimeline:
        earlier, period = pair
        same_version = earlier.version == period.version
        return StoredTimeline(period.version, earlier.timeline + period.timeline) if same_version else period

    codes, known = np.zeros(size, np.int32), [NEVER_STORED]
    earliest, left = np.zeros(size, np.int32), np.arange(len(periods), dtype=np.int32)
    while len(left):  # Each turn gives every entry its next period.
        entries = entry_of_period[left]
        earliest[entries] = len(periods)
        np.minimum.at(earliest, entries, left)
        is_next = earliest[entries] == left
        entries = entries[is_next]
        longer = coded.apply(
            extended, [Coded(codes[entries], known), periods.take(left[is_next])], len(entries)
        )
        codes[entries] = longer.codes + len(known)
        known += longer.values
        left = left[~is_next]
    return Coded(codes, known)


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
        changes = (change for change in plan.changes if change.kind is kind)
        _insert(writer, f"catalog_{kind.name}", version, _blocks(changes, _periods))
    _insert(writer, "catalog_changes", version, _blocks(plan.changes, Change.rows))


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


def _blocks(changes: Iterable[Change], rows: Callable[[Change], Iterable[Row]]) -> Iterator[_Block]:
    block, size = [], 0
    for change in changes:
        for row in rows(change):
            block.append((row, change.more_screens))
            size += 1 + len(change.more_screens)
        if size >= _ROWS_AN_INSERT:
            yield block
            block, size = [], 0
    if block:
        yield block


def _insert(writer: Warehouse, table: str, version: int, blocks: Iterable[_Block]) -> None:
    schema = None
    for block in blocks:
        schema = schema or writer.query(SQL["columns"], table=table).drop_columns("version").schema
        rows = pa.Table.from_pylist([row for row, _ in block], schema)
        if screen_ids := list(chain.from_iterable(more for _, more in block)):
            copies = rows.take(np.repeat(np.arange(len(block)), [len(more) for _, more in block]))
            column = schema.field("screen_id")
            copies = copies.set_column(
                schema.get_field_index("screen_id"), column, pa.array(screen_ids, column.type)
            )
            rows = pa.concat_tables([rows, copies])
        writer.insert(table, rows.append_column("version", pa.repeat(version, len(rows))))
