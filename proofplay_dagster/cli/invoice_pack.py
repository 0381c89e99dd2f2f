"""`proofplay invoice pack`."""

from pathlib import Path

import click

from proofplay_dagster.cli.options import MONTH
from proofplay_dagster.cli.output import printable, say
from proofplay_dagster.errors import ProofplayError
from proofplay_verify.months import Month


@click.command("pack")
@click.argument("month", type=MONTH)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="A folder.")
@click.option(
    "--language", type=click.Choice(["pt", "en"]), default="pt", show_default=True, help="Of the files."
)
def command(month: Month, out: Path, language: str) -> None:
    """Write each invoice's statement, proof, workbook and evidence, and each venue owner's statement."""
    from rich.console import Console
    from rich.progress import Progress

    from proofplay_dagster.reports import pack
    from proofplay_dagster.warehouse.client import WarehouseUnavailable
    from proofplay_dagster.warehouse.connect import open_warehouse

    console, whole = Console(stderr=True), []
    with open_warehouse() as warehouse, Progress(console=console, disable=not console.is_terminal) as bars:
        folders = list(pack.folders(warehouse, month, out, language))
        for folder in bars.track(folders, description="Statements and proofs"):
            try:
                folder.write()
                whole.append(folder)
            except OSError as error:
                raise ProofplayError(f"{folder.path} cannot be written: {error.strerror}.") from error
            except WarehouseUnavailable:
                raise
            except ProofplayError as error:  # One order's trouble holds up no other.
                say(printable(f"{folder.path} is incomplete. {error}"))
        bar = bars.add_task("Evidence", total=1)
        try:
            refusals = pack.write_evidence(
                warehouse, month, out, whole, lambda done: bars.update(bar, completed=done)
            )
        except OSError as error:
            raise ProofplayError(f"The evidence cannot be written in {out}: {error.strerror}.") from error
        bars.update(bar, completed=1)
    for path, refusal in refusals.items():
        say(printable(f"{path} is incomplete. {refusal}"))
    say(f"Wrote {len(whole) - len(refusals):,} of {len(folders):,} folders in {out}.")
    if refusals or len(whole) < len(folders):
        raise SystemExit(1)
