"""A backup's file: a ZIP of the home's files, the tables as Parquet, and a manifest.

ZIP's directory comes last and holds a checksum of each member, so a cut or damaged file shows it.
"""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, StringConstraints, ValidationError

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import sync_folder

_MANIFEST = "manifest.json"

# No `..`, and nothing that a service would run or take for its settings.
_HOME_FILE = r"^((secrets|console|state)/[^./][^/]*|alerts\.json|last-invoice-number)$"
HomeFile = Annotated[str, StringConstraints(pattern=_HOME_FILE)]


class Table(BaseModel):
    rows: int = 0
    pieces: int = 0


class Manifest(BaseModel):
    format: Literal["proofplay-backup-1"] = "proofplay-backup-1"
    taken_at: datetime
    timezone: str
    first_day: date
    migrations: list[str]
    last_invoice: int  # 0 if there is none.
    last_closed_month: str | None
    files: list[HomeFile] = []
    tables: dict[str, Table] = {}

    def summary(self) -> dict[str, object]:
        return {
            **self.model_dump(include={"taken_at", "last_invoice", "last_closed_month"}),
            "rows": sum(table.rows for table in self.tables.values()),
        }


def _piece(table: str, number: int) -> str:
    return f"tables/{table}/{number:06}.parquet"


def to_parquet(rows: pa.Table) -> bytes:
    counting = [c.name for c in rows.schema if pa.types.is_timestamp(c.type) or c.name == "seq"]
    pq.write_table(
        rows,
        piece := pa.BufferOutputStream(),
        compression="zstd",
        use_dictionary=[column for column in rows.column_names if column not in counting],
        column_encoding=dict.fromkeys(counting, "DELTA_BINARY_PACKED"),
        write_statistics=False,
    )
    return bytes(piece.getvalue())


def from_parquet(piece: bytes | memoryview) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(pa.py_buffer(piece))).read()


class Writer:
    def __init__(self, archive: zipfile.ZipFile, manifest: Manifest) -> None:
        self._archive, self._manifest = archive, manifest

    def add_file(self, name: str, content: bytes) -> None:
        self._archive.writestr(f"home/{name}", content, zipfile.ZIP_DEFLATED)
        self._manifest.files.append(name)

    def add_rows(self, name: str, rows: pa.Table) -> None:
        table = self._manifest.tables.setdefault(name, Table())
        self._archive.writestr(_piece(name, table.pieces), to_parquet(rows))
        table.rows += rows.num_rows
        table.pieces += 1


@contextmanager
def writing(path: Path, manifest: Manifest) -> Iterator[Writer]:
    """`path` appears whole or not at all, for its owner alone. A killed attempt leaves `PATH.partial`."""
    draft = path.with_name(f"{path.name}.partial")
    try:
        draft.unlink(missing_ok=True)
        try:
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                with zipfile.ZipFile(file, "w") as archive:
                    yield Writer(archive, manifest)
                    archive.writestr(_MANIFEST, manifest.model_dump_json(indent=1), zipfile.ZIP_DEFLATED)
                file.flush()
                os.fsync(file.fileno())
            draft.rename(path)
        finally:
            draft.unlink(missing_ok=True)
        sync_folder(path.parent)
    except OSError as error:
        raise ProofplayError(f"{path} cannot be written: {error.strerror}. No backup was made.") from error


class Reader:
    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.place, self._path, self._archive = str(path), path, archive
        try:
            self.manifest = Manifest.model_validate_json(self._read(_MANIFEST))
        except ValidationError:
            raise ProofplayError(
                f"{path} is not a backup that this release reads. If a newer one made it, upgrade Proofplay."
            ) from None

    def check(self) -> None:
        """Read everything that the manifest names against its checksum."""
        for name in self.manifest.files:
            self.file(name)
        for name, table in self.manifest.tables.items():
            for number in range(table.pieces):
                self._read(_piece(name, number))

    def file(self, name: str) -> bytes:
        return self._read(f"home/{name}")

    def rows(self, table: str) -> Iterator[pa.Table]:
        for number in range(self.manifest.tables.get(table, Table()).pieces):
            yield from_parquet(self._read(_piece(table, number)))

    def _read(self, member: str) -> bytes:
        with _whole(self._path):
            return self._archive.read(member)


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise ProofplayError(f"{path} cannot be read: {error.strerror}.") from error
    with file:
        with _whole(path):
            archive = zipfile.ZipFile(file)
        yield Reader(path, archive)


@contextmanager
def _whole(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A wrong byte in a header makes `zipfile` raise any of a dozen kinds.
        raise ProofplayError(
            f"{path} is incomplete, damaged or not a Proofplay backup. Use another copy, or an earlier one."
        ) from error
