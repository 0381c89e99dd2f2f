from dataclasses import asdict
from pathlib import Path

import click

from proofplay_dagster.cli.output import format_option, print_object, print_rows, say


@click.command()
@click.argument("path", type=click.Path(path_type=Path), required=False)
@click.option("--new-key", is_flag=True, help="Only print a new key for PROOFPLAY_BACKUP_KEY.")
@click.option("--list", "listing", is_flag=True, help="Only list the destination's backups.")
@click.option("--drill", is_flag=True, help="Also restore it into a scratch folder, and compare the two.")
@click.option("--take-over", is_flag=True, help="Write to a destination in the place of another home.")
@format_option
def command(
    path: Path | None, new_key: bool, listing: bool, drill: bool, take_over: bool, output_format: str
) -> None:
    """Back up everything that a bill or a token depends on. The system may keep running.

    What is new goes to PROOFPLAY_BACKUP_URL, encrypted. With a PATH, everything goes to that new file
    instead. The file is not encrypted, and holds the network's secret keys.
    """
    if sum((path is not None, new_key, listing, drill, take_over)) > 1:
        raise click.UsageError("Give only one of PATH, --new-key, --list, --drill and --take-over.")
    if new_key:
        _print_new_key()
    elif listing:
        _list(output_format)
    else:
        _take(path, drill, take_over, output_format)


def _print_new_key() -> None:
    from proofplay_dagster.operations.backups import encryption

    click.echo(encryption.new_key())
    say("Keep a copy away from this machine. Proofplay keeps none, and no backup can be read without it.")


def _list(output_format: str) -> None:
    from proofplay_dagster.operations.backups import incremental
    from proofplay_dagster.operations.backups.destination import open_destination
    from proofplay_dagster.operations.backups.encryption import Damaged
    from proofplay_dagster.settings import Settings

    destination, rows = open_destination(Settings.load()), []
    for name in (names := destination.backups()):
        try:
            contents = incremental.Reader(destination, name).contents
            rows.append({"name": name, **contents.manifest.summary(), "bytes": contents.added_bytes})
        except Damaged as error:
            say(str(error))
    print_rows(rows, output_format)
    if not names:
        say(f"{destination.place} has no backup.")
    if len(rows) < len(names):
        raise SystemExit(1)


def _take(path: Path | None, is_drill: bool, take_over: bool, output_format: str) -> None:
    from proofplay_dagster.home import Home
    from proofplay_dagster.operations.backups import drill, taking
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse(Home.load()) as warehouse:
        if is_drill:
            print_object(asdict(drill.run(warehouse, say)), output_format)
            say("The backup restores, and equals the warehouse.")
            return
        if path:
            taken = taking.to_file(warehouse, path, say)
        else:
            taken = taking.to_destination(warehouse, say, take_over=take_over)
    print_object({"path" if path else "name": taken.name, **taken.summary()}, output_format)
    taken.check_complete()
