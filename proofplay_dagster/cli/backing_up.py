"""Sending what a command has changed to the backups' destination, whether or not Dagster is running."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from proofplay_dagster.cli.output import say
from proofplay_dagster.errors import ProofplayError

if TYPE_CHECKING:
    from proofplay_dagster.warehouse.client import Warehouse

_WITHOUT_A_NETWORK = ("backup", "restore", "demo", "verify")


def after_command(name: str | None) -> None:
    """Save any keys, users or mail recipients that the command changed. If none, nothing is sent."""
    if name in _WITHOUT_A_NETWORK:
        return
    from proofplay_dagster.home import Home
    from proofplay_dagster.settings import Settings

    try:
        settings = Settings.load()
    except ProofplayError:  # Then the command used none, and has changed nothing.
        return
    if not (settings.backup_url and (settings.home / "timezone").exists()):
        return
    from proofplay_dagster.operations.backups import latest
    from proofplay_dagster.warehouse.connect import open_warehouse

    with _only_warning("The latest changes are"):
        latest.save_access(home := Home.existing(settings))
        if name == "mail":
            with open_warehouse(home) as warehouse:
                latest.save_books(warehouse)


def after_close(warehouse: "Warehouse") -> None:
    from proofplay_dagster.operations.backups import latest, taking

    if warehouse.home.settings.backup_url and latest.is_backup_due(warehouse):
        with _only_warning("This close is"):
            latest.save_books(warehouse)  # The numbers first, since a backup may be running.
            say(f"Backed up as {taking.to_destination(warehouse).name}.")


@contextmanager
def _only_warning(subject: str) -> Iterator[None]:
    """A failed backup does not fail the command. The sensor tries again, and an alert stands meanwhile."""
    try:
        yield
    except ProofplayError as error:
        say(f"{subject} not backed up yet. {error}")
