from pathlib import Path

import click

from proofplay_dagster.cli.output import format_option, print_object, say


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--check", is_flag=True, help="Only read the backup through, to see that it is whole.")
@click.option(
    "--keep-warehouse", is_flag=True, help="Restore only the home, for a ClickHouse server that outlived it."
)
@format_option
def command(path: Path, check: bool, keep_warehouse: bool, output_format: str) -> None:
    """Put a backup into an empty PROOFPLAY_HOME."""
    from proofplay_dagster.operations.backups import archive, restoring
    from proofplay_dagster.settings import Settings

    if check:
        with archive.reading(path) as backup:
            backup.check()
        print_object(backup.manifest.summary(), output_format)
        say(f"{path} is whole.")
        return
    settings = Settings.load()
    manifest = restoring.restore(settings, path, keep_warehouse=keep_warehouse, tell=say)
    print_object(manifest.summary(), output_format)
    say(f"Restored into {settings.home}. Before `proofplay up`:")
    for caution in restoring.cautions(manifest, settings, keep_warehouse):
        say(f"- {caution}")
