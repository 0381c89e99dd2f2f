from pathlib import Path

import click

from proofplay_dagster.cli.output import format_option, print_object, say


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@format_option
def command(path: Path, output_format: str) -> None:
    """Write everything that a bill or a token depends on to one new file.

    The system may keep running. The file holds the network's secret keys.
    """
    from proofplay_dagster.operations.backups import taking
    from proofplay_dagster.settings import Settings

    taken = taking.back_up(Settings.load(), path, say)
    print_object({"path": str(path), **taken.manifest.summary(), "bytes": path.stat().st_size}, output_format)
    if taken.broker_trouble:
        raise click.ClickException(
            f"{path} can be restored, but lacks any uploads that wait in the broker. {taken.broker_trouble}"
        )
