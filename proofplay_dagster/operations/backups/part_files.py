"""A part of the embedded engine as its own files, cut into pieces that can be copied in any order.

A piece is the length of its index, the index as JSON, and the stretches of files that the index lists.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.operations.backups.encryption import allocate

PIECE_BYTES = 16 << 20

_LENGTH_BYTES = 4
_EARLY_WRITE_BYTES = 1 << 20

Stretch = tuple[str, int, int]  # A file's name in its part, an offset and a size.


def pieces(part: Path) -> list[list[Stretch]]:
    cut: list[list[Stretch]] = [[]]
    room = PIECE_BYTES
    for path in sorted(filter(Path.is_file, part.rglob("*"))):
        name, offset, left = str(path.relative_to(part)), 0, path.stat().st_size
        while left > room:
            cut[-1].append((name, offset, room))
            cut.append([])
            offset, left, room = offset + room, left - room, PIECE_BYTES
        cut[-1].append((name, offset, left))
        room -= left
    if not cut[0]:
        raise ProofplayError(f"The warehouse's folder {part} cannot be read. No backup was made.")
    return cut


def pack(part: Path, stretches: list[Stretch]) -> memoryview:
    index = json.dumps(stretches).encode()
    at = _LENGTH_BYTES + len(index)
    piece = allocate(at + sum(size for _, _, size in stretches))
    piece[:at] = len(index).to_bytes(_LENGTH_BYTES) + index
    for name, offset, size in stretches:
        with (part / name).open("rb") as file:
            file.seek(offset)
            if file.readinto(piece[at : at + size]) != size:
                raise ProofplayError(f"{part / name} has been cut short. No backup was made.")
        at += size
    return piece


def unpack(piece: memoryview, part: Path) -> None:
    """The files are not durable until `os.sync`, which costs less than syncing each of thousands."""
    at = _LENGTH_BYTES + int.from_bytes(piece[:_LENGTH_BYTES])
    for name, offset, size in json.loads(bytes(piece[_LENGTH_BYTES:at])):
        if not (path := Path(os.path.normpath(part / name))).is_relative_to(part):
            raise ProofplayError(f"The backup has a file, {name!r}, that is outside its part.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(offset)
            file.write(piece[at : at + size])
            if size >= _EARLY_WRITE_BYTES:
                with suppress(AttributeError):  # It sets the disk to work at once. macOS has no such advice.
                    os.posix_fadvise(file.fileno(), offset, size, os.POSIX_FADV_DONTNEED)
        at += size
