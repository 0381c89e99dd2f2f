from dataclasses import asdict
from pathlib import Path

import click

from proofplay_dagster.cli.output import format_option, print_object, say


@click.command("import")
@click.option("--source", type=click.Choice(["spool"]), required=True, help="What kind of files they are.")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@format_option
def command(source: str, paths: tuple[Path, ...], output_format: str) -> None:
    """Take in the spool folder of a dead player's card. Importing twice counts once."""
    from proofplay_dagster.defs import runs
    from proofplay_dagster.pipeline import batches, raw
    from proofplay_dagster.sources import intake, spool
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        stored = intake.store(
            warehouse, (upload for path in paths for upload in spool.uploads(path)), raw.PLAYER
        )
        if not stored:
            raise click.ClickException(f"There are no lines of a {source} in {', '.join(map(str, paths))}.")
        runs.sync(warehouse, say)
        print_object(asdict(batches.counts(warehouse, stored)), output_format)
