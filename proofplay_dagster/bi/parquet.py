"""The views as Parquet files, in a folder or a bucket.

A manifest beside the files says which version of its rows each one holds. So only what has changed is
written again, and a new or emptied destination is filled from the start.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date
from typing import Any

from proofplay_dagster import days
from proofplay_dagster.bi import airings, marks, querying, refreshing, views
from proofplay_dagster.bi.marks import State
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.settings import Settings
from proofplay_dagster.sql import statements
from proofplay_dagster.storage import Missing, Storage, open_storage
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

MANIFEST = "_proofplay.json"  # Readers of Parquet pass over a name that starts so.

_FORMAT: dict[str, int | str] = {
    "output_format_parquet_compression_method": "zstd",
    "output_format_parquet_write_bloom_filter": 0,
}


@dataclass
class Exported:
    files: int = 0
    bytes: int = 0
    files_deleted: int = 0


def destination(settings: Settings) -> Storage:
    if not settings.bi_parquet_url:
        raise ProofplayError("Set PROOFPLAY_BI_PARQUET_URL to a folder or a bucket.")
    return open_storage(settings.bi_parquet_url, "PROOFPLAY_BI_PARQUET_URL")


def due(warehouse: Warehouse, storage: Storage) -> list[date]:
    """The days whose files differ from the views as last refreshed. Today, if a live view has changed."""
    views.install(warehouse)
    written = _Manifest(storage).parts
    changed = {
        day
        for view in views.BY_DAY
        for day, mark in marks.load(warehouse, view).items()
        if written.get(f"{view}/{day}", {"digest": ""})["digest"] != mark.digest
    }
    if any(written.get(view, {}).get("digest") != _digest(warehouse, view) for view in views.LIVE):
        changed.add(days.today(warehouse.zone))
    return sorted(changed)


def export(
    warehouse: Warehouse, storage: Storage, period: Sequence[date], *, anew: bool = False
) -> Iterator[tuple[date, Exported]]:
    """Bring some days' files up to date, and those of the invoices and screens. `anew` rewrites all."""
    state = refreshing.prepare(warehouse)
    for view in views.BY_DAY:
        refreshing.refresh(warehouse, view, period, state=state)
    with warehouse.exclusive_writer("bi-parquet"):
        manifest, done = _Manifest(storage), Exported()
        by_view = {view: marks.load(warehouse, view) for view in views.BY_DAY}

        def keep(part: str, digest: str, files: dict[str, tuple[str, str, dict[str, Any]]]) -> None:
            """Make a part's files these, each given as its version, its query and that query's values."""
            before = manifest.parts.get(part, {"digest": "", "files": {}})
            if before["digest"] == digest and not (anew and files):
                return
            # Blank the versions first. After a crash, the next run then rewrites or deletes each file.
            manifest.record(part, None, dict.fromkeys([*before["files"], *files], ""))
            for name, (version, sql, values) in files.items():
                if anew or before["files"].get(name) != version:
                    content = _read(warehouse, state, sql, values)
                    _write(storage, name, content)
                    done.files, done.bytes = done.files + 1, done.bytes + len(content)
            for name in before["files"].keys() - files.keys():
                storage.delete(name)
                done.files_deleted += 1
            manifest.record(part, digest, {name: version for name, (version, _, _) in files.items()})

        for view in views.LIVE:
            digest, sql = _digest(warehouse, view), views.named(warehouse, SQL["whole"], view=view)
            keep(view, digest, {f"{view}/{view}.parquet": (digest, sql, {})})
        for day in period:
            keep(f"airings/{day}", by_view["airings"][day].digest, _hours(warehouse, day))
            for view in ("delivery", "gaps"):
                digest, sql = by_view[view][day].digest, views.named(warehouse, SQL["day"], view=view)
                files = {f"{view}/{day}.parquet": (digest, sql, {"day": day})} if digest else {}
                keep(f"{view}/{day}", digest, files)
            yield day, done
            done = Exported()


def _hours(warehouse: Warehouse, day: date) -> dict[str, tuple[str, str, dict[str, Any]]]:
    """A day of airings has a file for each hour, so that a late upload rewrites only a part of it."""
    files = {}
    for hour, build in airings.hours(warehouse, day).items():
        start_ms = hour * days.HOUR_MS
        name = f"airings/{day}/{days.instant(start_ms, UTC):%Y%m%dT%H}Z.parquet"
        files[name] = (
            str(build),
            SQL["hour"],
            {"day": day, "start_ms": start_ms, "end_ms": start_ms + days.HOUR_MS},
        )
    return files


def _digest(warehouse: Warehouse, view: str) -> str:
    return str(warehouse.value(views.named(warehouse, SQL["digest"], view=view)))


def _read(warehouse: Warehouse, state: State, sql: str, values: dict[str, Any]) -> bytes:
    def send(_: str, settings: dict[str, int | str]) -> bytes:
        return warehouse.client.raw_query(sql, values, settings | _FORMAT, "Parquet", use_database=False)

    return querying.run(warehouse, sql, send, state)


def _write(storage: Storage, name: str, content: bytes) -> None:
    storage.write(name, content)
    if storage.folder:  # Whoever may read the folder may read its files.
        (storage.folder / name).chmod(storage.folder.stat().st_mode & 0o644)


class _Manifest:
    """Each part, such as `delivery/2026-10-05`, has a `digest` and the versions of its `files`."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        try:
            self.parts: dict[str, dict[str, Any]] = json.loads(storage.read(MANIFEST))["parts"]
        except Missing:
            self.parts = {}
        except (ValueError, KeyError, TypeError):
            raise ProofplayError(
                f"{MANIFEST} in {storage.place} is damaged. Empty that place, and it will be filled again."
            ) from None

    def record(self, part: str, digest: str | None, files: dict[str, str]) -> None:
        self.parts[part] = {"digest": digest, "files": files}
        _write(self._storage, MANIFEST, json.dumps({"parts": self.parts}).encode())
