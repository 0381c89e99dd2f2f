"""A folder or an S3 bucket that a setting names, in which a file appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow as pa
from pyarrow import fs

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import sync_folder, write_durably

_FORM = "a folder's full path, or s3://KEY:SECRET@BUCKET/FOLDER?region=REGION&endpoint=https://HOST"


class StorageError(ProofplayError):
    """The folder or bucket refused, or did not answer."""


class Missing(StorageError):
    """It answered that it has no such file."""


@dataclass(frozen=True)
class Storage:
    """Names are relative, with `/` between folders. Threads may share it."""

    place: str  # Without its keys, for messages.
    files: fs.SubTreeFileSystem
    folder: Path | None  # Unless it is a bucket.

    def write(self, name: str, content: bytes | memoryview | pa.Buffer) -> None:
        """Add or replace a file, and the folders above it. Durable on return."""
        with self._explained("written"):
            if not self.folder:
                with self.files.open_output_stream(name, compression=None) as stream:
                    stream.write(content)
                return
            for parent in reversed(Path(name).parents[:-1]):
                if not (self.folder / parent).is_dir():
                    (self.folder / parent).mkdir(exist_ok=True)
                    sync_folder((self.folder / parent).parent)
            write_durably(self.folder / name, content)

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        """A file, or `size` bytes of it. Raises `Missing`."""
        with self._explained("read"), self.files.open_input_file(name) as file:
            return bytes(file.read_at(file.size() - start if size is None else size, start))

    def view(self, name: str) -> memoryview:
        """A file, in memory that Arrow reuses. Raises `Missing`."""
        with self._explained("read"), self.files.open_input_file(name) as file:
            return memoryview(file.read_buffer()).cast("B")

    def sizes(self, folder: str = "") -> dict[str, int]:
        """The bytes of each file in a folder and below it, by name."""
        with self._explained("read"):
            listed = self.files.get_file_info(fs.FileSelector(folder, allow_not_found=True, recursive=True))
        return {each.path: each.size for each in listed if each.is_file}

    def delete(self, name: str) -> None:
        """Delete a file, if it is there."""
        with suppress(Missing), self._explained("written"):
            self.files.delete_file(name)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kind = Missing if isinstance(error, FileNotFoundError) else StorageError
            raise kind(f"{self.place} cannot be {verb}: {str(error).rstrip('.')}.") from error


def open_storage(location: str, setting: str) -> Storage:
    """`setting` names where `location` came from, for messages.

    A folder must exist, so that a disk which is not mounted is noticed. A bucket without keys in its URL
    gets them as AWS's own tools do.
    """
    if "://" not in location:
        if not (folder := Path(location).expanduser()).is_absolute():
            raise ProofplayError(f"{setting} must be {_FORM}.")
        if not os.access(f"{folder}/.", os.F_OK):
            raise StorageError(f"{setting} names {folder}, which is not a folder. Create it, or mount it.")
        return Storage(str(folder), fs.SubTreeFileSystem(str(folder), fs.LocalFileSystem()), folder)
    try:
        url = urlsplit(location)
        options = dict(parse_qsl(url.query, strict_parsing=True))
        if url.scheme != "s3" or not url.hostname or url.port or options.keys() - {"region", "endpoint"}:
            raise ValueError
        bucket = fs.S3FileSystem(
            access_key=url.username and unquote(url.username),
            secret_key=url.password and unquote(url.password),
            region=options.get("region", "us-east-1"),
            endpoint_override=options.get("endpoint"),
            connect_timeout=10,
            request_timeout=60,
            allow_delayed_open=False,  # With it, pyarrow 27 does not report that a small file was refused.
        )
    except ValueError:
        raise ProofplayError(f"{setting} must be {_FORM}. Write a / in the secret as %2F.") from None
    path = f"{url.hostname}{unquote(url.path)}".rstrip("/")
    return Storage(f"s3://{path}", fs.SubTreeFileSystem(path, bucket), None)
