from pathlib import Path

import click

from proofplay_dagster.cli.output import format_option, print_object, say


@click.command()
@click.argument("path", type=click.Path(path_type=Path), required=False)
@click.option("--from", "name", metavar="NAME", help="An earlier backup, from `proofplay backup --list`.")
@click.option("--check", is_flag=True, help="Only read the backup through, to see that it is whole.")
@click.option(
    "--keep-warehouse", is_flag=True, help="Restore only the state, for a ClickHouse server that outlived it."
)
@click.option("--keep-state", is_flag=True, help="Restore only the warehouse, for a state that outlived it.")
@click.option(
    "--as-taken", is_flag=True, help="Take keys, users and mail recipients from the backup, not the latest."
)
@format_option
def command(
    path: Path | None,
    name: str | None,
    check: bool,
    keep_warehouse: bool,
    keep_state: bool,
    as_taken: bool,
    output_format: str,
) -> None:
    """Put the latest backup in PROOFPLAY_BACKUP_URL, or the file PATH, into an empty PROOFPLAY_HOME."""
    from proofplay_dagster.operations.backups import restoring
    from proofplay_dagster.settings import Settings

    if path and name:
        raise click.UsageError("Give a PATH or --from, not both.")
    if keep_warehouse and keep_state:
        raise click.UsageError("With both --keep-warehouse and --keep-state, there is nothing to restore.")
    settings = Settings.load()
    with restoring.reading(settings, path, name) as backup:
        if check:
            backup.check()
            print_object(backup.manifest.summary(), output_format)
            say(f"{backup.place} is whole.")
            return
        cautions = restoring.restore(
            settings, backup, restoring.Choices(keep_warehouse, keep_state, as_taken), say
        )
    print_object(backup.manifest.summary(), output_format)
    say(f"Restored into {settings.home}. Before `proofplay up`:")
    for caution in cautions:
        say(f"- {caution}")
