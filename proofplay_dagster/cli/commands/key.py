"""`proofplay key`: the key that signs evidence."""

import click

from proofplay_dagster.cli.output import format_option, print_object


@click.group()
def command() -> None:
    """Show the key that evidence files are checked against."""


@command.command()
@format_option
def show(output_format: str) -> None:
    """Print the network's public key, for `proofplay verify --key`. It is safe to publish."""
    from proofplay_dagster.evidence import keys
    from proofplay_dagster.home import Home
    from proofplay_dagster.settings import Settings

    key = keys.text(keys.signing_key(Home.open(Settings.load())).public_key())
    if output_format == "table":
        click.echo(key)
    else:
        print_object({"algorithm": "Ed25519", "key": key}, output_format)
