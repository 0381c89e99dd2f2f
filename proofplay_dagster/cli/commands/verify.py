from pathlib import Path

import click

from proofplay_dagster.cli.output import format_option, print_object, printable, say


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--key",
    "given",
    metavar="KEY",
    multiple=True,
    help="What `proofplay key show` prints, or a file of such keys. May be repeated. Default: this home's.",
)
@format_option
def command(file: Path, given: tuple[str, ...], output_format: str) -> None:
    """Check an evidence file's signature, and recount its invoice from its lines.

    Needs no service. Exits 1 if the file was altered or disagrees.
    """
    from proofplay_dagster.billing.evidence.keys import trusted_by_default
    from proofplay_dagster.settings import Settings
    from proofplay_verify import keys
    from proofplay_verify.verify import verify

    verified = verify(file, keys.given(given) or trusted_by_default(Settings.load()))
    print_object(verified.row(), output_format)
    for note in verified.notes():
        say(printable(note))
