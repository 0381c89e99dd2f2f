"""A backup in a destination: a list of the tables' parts, of which only the new ones are copied.

A part never changes, and the engine keeps a hash of its files, which names it here. A merge or a TTL makes
a new part, which is copied in its turn. No backup rests on another, so any of them can be deleted.

The embedded engine's parts are copied as files. A server's files are out of reach, so its parts are read
as rows. ClickHouse's own BACKUP would serve neither: it writes from the server, without our encryption.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import pyarrow as pa
from pydantic import BaseModel, StringConstraints

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.operations.backups import archive, part_files
from proofplay_dagster.operations.backups.destination import BACKUPS, Destination, Document
from proofplay_dagster.operations.backups.encryption import Damaged
from proofplay_dagster.operations.backups.snapshot import Part, Snapshot
from proofplay_dagster.settings import Settings

PARTS = "parts"
THREADS = 4  # Each holds a piece twice, and mostly waits for a disk or the network.

Form = Literal["files", "rows"]

# A killed write to a folder leaves a draft, whose name has a dot before it and a random end.
_PIECE = re.compile(rf"({PARTS}/\w+/)\.?([0-9a-f]+\.(?:files|rows))\.[0-9]+-of-([0-9]+)(\.\w+)?")
_Result = TypeVar("_Result")


class StoredPart(BaseModel):
    partition: Annotated[str, StringConstraints(pattern=r"^[\w-]+$")]
    name: str  # Of its pieces, before their numbers.
    pieces: int

    def piece_names(self) -> list[str]:
        return _piece_names(self.name, self.pieces)


class Contents(Document):
    format: Literal["proofplay-backup-2"] = "proofplay-backup-2"
    manifest: archive.Manifest
    files: dict[archive.HomeFile, bytes]
    form: Form
    definitions: dict[str, str]  # By table, what follows its name in CREATE TABLE.
    parts: dict[str, list[StoredPart]]  # By table, oldest first.
    added_bytes: int


class Inventory:
    """The pieces that a destination has, by part. Listing them is what lets a killed backup go on."""

    def __init__(self, destination: Destination) -> None:
        self.sizes = destination.storage.sizes(PARTS)
        self.files: dict[str, set[str]] = defaultdict(set)
        counts = set()
        for name in self.sizes:
            if match := _PIECE.fullmatch(name):
                self.files[match[1] + match[2]].add(name)
                counts.add((match[1] + match[2], int(match[3])))
        self.whole = {
            part: count for part, count in counts if self.files[part] == {*_piece_names(part, count)}
        }

    def has(self, form: Form, part: Part) -> bool:
        return _stored_name(form, part) in self.whole


def form_of(settings: Settings) -> Form:
    return "rows" if settings.clickhouse_url else "files"


def copy(destination: Destination, held: Inventory, frozen: Snapshot, files: dict[str, bytes]) -> Contents:
    """Copy the parts that the destination lacks. They are a backup once the result has been saved."""
    form, counts = form_of(frozen.warehouse.home.settings), dict(held.whole)
    writes: list[Callable[[], int]] = []

    def write(name: str, read: Callable[[], bytes | memoryview]) -> int:
        destination.write(name, content := read())
        return len(content)

    for part in (part for parts in frozen.parts.values() for part in parts):
        if (name := _stored_name(form, part)) not in counts:
            for remnant in held.files.get(name, ()):  # Two attempts need not cut a part in the same places.
                destination.storage.delete(remnant)
            readers = _readers(form, frozen, part)
            counts[name] = len(readers)
            writes += map(partial(partial, write), _piece_names(name, len(readers)), readers)
    added_bytes = sum(_side_by_side(writes))

    def stored(part: Part) -> StoredPart:
        name = _stored_name(form, part)
        return StoredPart(partition=part.partition, name=name, pieces=counts[name])

    rows = {table: archive.Table(rows=sum(p.rows for p in parts)) for table, parts in frozen.parts.items()}
    return Contents(
        manifest=frozen.manifest.model_copy(update={"files": list(files), "tables": rows}),
        files=files,
        form=form,
        definitions=frozen.definitions,
        parts={table: list(map(stored, parts)) for table, parts in frozen.parts.items()},
        added_bytes=added_bytes,
    )


class Reader:
    """The backup called `name`, or the latest. It is read as an `archive.Reader` is."""

    def __init__(self, destination: Destination, name: str | None = None) -> None:
        if not (names := destination.backups()):
            raise ProofplayError(f"{destination.place} has no backup. Check PROOFPLAY_BACKUP_URL.")
        if name and name not in names:
            raise ProofplayError(f"There is no backup {name!r}. See `proofplay backup --list`.")
        self._destination, self.name = destination, name or names[-1]
        self.place = f"The backup {self.name}"
        self.contents = destination.load(f"{BACKUPS}/{self.name}", Contents)
        self.manifest = self.contents.manifest

    def piece_names(self) -> set[str]:
        return {name for parts in self.contents.parts.values() for p in parts for name in p.piece_names()}

    def stored_bytes(self) -> int:
        """Raises `Damaged` if a piece is missing."""
        sizes, names = self._destination.storage.sizes(PARTS), self.piece_names()
        if missing := names - sizes.keys():
            raise Damaged(f"{self._destination.place}/{min(missing)} is missing.")
        return sum(sizes[name] for name in names)

    def damaged_pieces(self) -> list[str]:
        """Reads every piece."""

        def if_damaged(name: str) -> str:
            try:
                self._destination.read(name)
            except Damaged:
                return name
            return ""

        return sorted(filter(None, _side_by_side(partial(if_damaged, name) for name in self.piece_names())))

    def check(self) -> None:
        if damaged := self.damaged_pieces():
            raise Damaged(f"{self._destination.place}/{damaged[0]} is damaged or missing.")

    def file(self, name: str) -> bytes:
        return self.contents.files[name]

    def rows(self, table: str) -> Iterator[pa.Table]:
        """Only of the form `rows`."""
        for part in self.contents.parts.get(table, []):
            for name in part.piece_names():
                yield archive.from_parquet(self._destination.read(name))

    def unpack(self, folders: dict[str, Path]) -> None:
        """Only of the form `files`. Write each table's parts to its folder, under names of the engine's."""

        def unpack(name: str, folder: Path) -> None:
            part_files.unpack(self._destination.read(name), folder)

        _side_by_side(
            partial(unpack, name, folders[table] / f"{part.partition}_{number}_{number}_0")
            for table, parts in self.contents.parts.items()
            for number, part in enumerate(parts, 1)
            for name in part.piece_names()
        )
        os.sync()


def _readers(form: Form, frozen: Snapshot, part: Part) -> list[Callable[[], bytes | memoryview]]:
    """For each piece of a part, a function that gives it."""
    if form == "files":
        folder = Path(part.path)
        return [partial(part_files.pack, folder, piece) for piece in part_files.pieces(folder)]

    def as_parquet(read: Callable[[], pa.Table]) -> bytes:
        return archive.to_parquet(read())

    return [partial(as_parquet, read) for read in frozen.pieces([part])]


def _stored_name(form: Form, part: Part) -> str:
    return f"{PARTS}/{part.table}/{part.hash}.{form}"


def _piece_names(part: str, count: int) -> list[str]:
    return [f"{part}.{number}-of-{count}" for number in range(1, count + 1)]


def _side_by_side(tasks: Iterable[Callable[[], _Result]]) -> list[_Result]:
    """After a failure or Ctrl-C, those that have not begun are dropped."""
    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(lambda task: task(), tasks))
