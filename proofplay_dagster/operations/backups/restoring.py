"""Putting a backup into an empty home, and an empty warehouse.

Until it has finished, the home holds a marker that makes every other command refuse it.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from proofplay_dagster.billing import numbering
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import RESTORING, Home, sync_folder, write_durably
from proofplay_dagster.operations.backups import archive, filling, incremental, latest, snapshot
from proofplay_dagster.operations.backups.destination import open_destination
from proofplay_dagster.operations.backups.encryption import Damaged
from proofplay_dagster.operations.backups.filling import Backup
from proofplay_dagster.settings import Settings
from proofplay_dagster.sql import statements
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.state.interface import is_key
from proofplay_dagster.warehouse import schema
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse

SQL = statements(__file__)

_FOUND_EMPTY = "restoring-state"  # A second marker, by which the next attempt may replace the state.
# What an empty home may hold. The folder of a local broker that survived has the uploads since the backup.
_HARMLESS = {"kafka", "locks", "lost+found", "timezone", RESTORING, _FOUND_EMPTY}
_LEDGER = "migrations"


@dataclass(frozen=True)
class Choices:
    keep_warehouse: bool = False  # It has outlived the state.
    keep_state: bool = False  # It has outlived the warehouse, so it is known to be the latest.
    as_taken: bool = False  # Leave out what the destination has learnt since, but for invoice numbers.


@contextmanager
def reading(settings: Settings, path: Path | None, name: str | None) -> Iterator[Backup]:
    """The file `path`, or else the destination's backup `name`, or else its latest."""
    if path:
        with archive.reading(path) as file:
            yield file
        return
    try:
        yield incremental.Reader(open_destination(settings), name)
    except Damaged as error:
        raise Damaged(f"{error} Name an earlier backup with --from. See `proofplay backup --list`.") from None


def restore(
    settings: Settings, backup: Backup, choices: Choices, tell: Callable[[str], None] = lambda _: None
) -> list[str]:
    """If it fails or is killed, it can be run again. Returns what is left for the user to do."""
    if choices.keep_warehouse and not settings.clickhouse_url:
        raise ProofplayError("There is no warehouse to keep: PROOFPLAY_CLICKHOUSE_URL is not set.")
    _check_fits(backup, settings)
    files = {name: backup.file(name) for name in backup.manifest.files}
    _check_state(settings, files, choices)
    access, books = _learnt_since(settings, backup, files, choices)
    if isinstance(backup, archive.Reader):
        tell(f"Checking {backup.place}.")
        backup.check()
    elif not choices.keep_warehouse:
        backup.stored_bytes()  # Each piece is checked as it is read. Here they need only be there.
    last_invoice = max(backup.manifest.last_invoice, books.last_invoice if books else 0)
    if choices.as_taken:
        access = books = None

    home = Home.open(settings, restoring=True)
    with home.lock(snapshot.LOCK, timeout=0):
        _check_state(settings, files, choices)  # Another restore may have finished meanwhile.
        marker, found_empty = home.path / RESTORING, home.path / _FOUND_EMPTY
        if choices.keep_state or not marker.exists():
            found_empty.unlink(missing_ok=True)
        if not choices.keep_state:
            write_durably(found_empty, b"", replace=False)
        write_durably(marker, b"", replace=False)
        if not choices.keep_state:  # First, since a server's warehouse asks whose state writes it.
            _load_state(home, access.files if access else files)
        if not choices.keep_warehouse:
            with open_warehouse(home, take_over=marker.read_bytes() == _target(settings)) as warehouse:
                _claim(warehouse, marker, choices)
                last_invoice = numbering.mark_unknown(home, last_invoice)
                tell("Filling the warehouse.")
                filling.fill(warehouse, backup)
                for table, rows in (books.tables if books else {}).items():
                    filling.replace(warehouse, table, [archive.from_parquet(rows)])
        marker.unlink()
        found_empty.unlink(missing_ok=True)
        sync_folder(home.path)
    return list(_cautions(settings, backup.manifest, choices, access, last_invoice))


def _load_state(home: Home, files: Mapping[str, bytes]) -> None:
    """A second attempt keeps what the first has loaded, and with it the identity that the warehouse knows."""
    state, marker = open_state(home), home.path / _FOUND_EMPTY
    loaded = hashlib.sha256(repr((home.settings.postgres_url, files)).encode()).hexdigest().encode()
    if marker.read_bytes() != loaded:
        write_durably(marker, b"")
        state.load(files)
        with state.transaction() as transaction:
            for statement in SQL["suspend_access"].split(";"):
                transaction.run(statement)
        write_durably(marker, loaded)


def _cautions(
    settings: Settings,
    manifest: archive.Manifest,
    choices: Choices,
    access: latest.Access | None,
    last_invoice: int,
) -> Iterator[str]:
    """A machine may be lost before its last changes have left it, so no copy is known to be the latest."""
    taken = f"{manifest.taken_at:%Y-%m-%d %H:%M:%S}"
    if not choices.keep_state:
        known = f"{access.saved_at:%Y-%m-%d %H:%M:%S}" if access else taken
        yield f"Revoke again any token, key or console user that was ended after {known}."
        yield "Advertisers' links do not work until they are confirmed. See `proofplay link held`."
        yield "Nor do API keys. See `proofplay api-key list`, and `api-key confirm`."
    if choices.keep_warehouse:
        yield "Run `proofplay take-over`, so that this home may write the warehouse."
    else:
        yield "Check who gets e-mail. See `proofplay mail list`."
        yield f"Enter again any catalogue change, credit, correction or imported file from after {taken}."
        if last_invoice > manifest.last_invoice:
            yield (
                f"Invoices up to number {last_invoice} were issued, but this backup ends at "
                f"{manifest.last_invoice}. Closing their months again gives new numbers, so cancel them."
            )
        yield (
            f"The last invoice is number {last_invoice}, as far as is known. The first close needs "
            "--last-number N, where N is the highest number ever issued, so that none is used twice."
        )
    if settings.backup_url:
        yield "If this home replaces the old one, run `proofplay backup --take-over`, so that backups go on."
    if manifest.first_day != settings.first_day:
        yield f"Set PROOFPLAY_FIRST_DAY to {manifest.first_day}, as it was. It is now {settings.first_day}."


def _learnt_since(
    settings: Settings, backup: Backup, files: Mapping[str, bytes], choices: Choices
) -> tuple[latest.Access | None, latest.Books | None]:
    """What the destination has that is no older than the backup, which may also be a file."""
    if not settings.backup_url:
        return None, None
    try:
        if not (destination := open_destination(settings)).has_owner():
            return None, None
        access, books = latest.load(destination)
    except ProofplayError as error:
        if choices.as_taken:
            return None, None
        raise ProofplayError(
            f"{error} To restore without the revocations since the backup, give --as-taken."
        ) from None
    if isinstance(backup, incremental.Reader):
        return access, books
    if _are_of_two_networks(files, access.files):
        return None, None
    taken_at = backup.manifest.taken_at
    return (access if access.saved_at > taken_at else None), (books if books.saved_at > taken_at else None)


def _are_of_two_networks(files: Mapping[str, bytes], others: Mapping[str, bytes]) -> bool:
    return any(files[name] != others[name] for name in files.keys() & others.keys() if is_key(name))


def _check_fits(backup: Backup, settings: Settings) -> None:
    manifest = backup.manifest
    if manifest.timezone != settings.timezone.key:
        raise ProofplayError(
            f"{backup.place} counts its days and months in {manifest.timezone}, but PROOFPLAY_TIMEZONE is "
            f"{settings.timezone.key}. Set it to {manifest.timezone}."
        )
    if unknown := set(manifest.migrations) - {each.stem for each in schema.MIGRATIONS.glob("*.sql")}:
        raise ProofplayError(
            f"{backup.place} has migration {min(unknown)}, from a newer release. Upgrade Proofplay."
        )


def _check_state(settings: Settings, files: Mapping[str, bytes], choices: Choices) -> None:
    state, names = open_state(Home(settings)), {path.name for path in settings.home.glob("*")}
    if choices.keep_state:
        if state.is_empty():
            raise ProofplayError("There is no state to keep. Leave out --keep-state.")
        if _are_of_two_networks(files, state.dump()):
            raise ProofplayError("The state has other keys than the backup, so it cannot be kept.")
    elif not names >= {RESTORING, _FOUND_EMPTY}:
        outlived = "or, if only the warehouse was lost, give --keep-state."
        if others := names - _HARMLESS:
            raise ProofplayError(
                f"{settings.home} is not empty: it has {min(others)}. "
                f"Set PROOFPLAY_HOME to a new folder {outlived}"
            )
        if not state.is_empty():
            raise ProofplayError(f"PROOFPLAY_POSTGRES_URL holds a state. Name a new database {outlived}")


def _target(settings: Settings) -> bytes:
    return hashlib.sha256(repr(settings.clickhouse_url).encode()).hexdigest().encode()


def _claim(warehouse: Warehouse, marker: Path, choices: Choices) -> None:
    """Check that the warehouse is empty, and record it, so that a second attempt may clear it."""
    if marker.read_bytes() == (target := _target(warehouse.home.settings)):
        return
    if used := [
        table for table in snapshot.tables(warehouse) if table != _LEDGER and snapshot.count(warehouse, table)
    ]:
        if choices.keep_state and not marker.read_bytes():  # The network may be running, and must go on.
            marker.unlink()
        advice = (
            "Name a new one in PROOFPLAY_CLICKHOUSE_URL or, if it outlived its home, give --keep-warehouse."
            if warehouse.home.settings.clickhouse_url
            else f"Stop Proofplay, and move {warehouse.home.path / 'warehouse'} elsewhere."
        )
        raise ProofplayError(f"The database {warehouse.database} is not empty: {used[0]} has rows. {advice}")
    write_durably(marker, target)
