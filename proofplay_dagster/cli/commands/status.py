from dataclasses import asdict

import click

from proofplay_dagster.cli.output import format_option, print_object, print_rows


@click.command()
@format_option
def command(output_format: str) -> None:
    """Show the lag, how fresh the reports are, and each part's health.

    Exits 1 if the broker or the warehouse does not answer, or a part keeps failing.
    """
    from proofplay_dagster.home import Home
    from proofplay_dagster.operations import status

    found = status.of(Home.load())
    parts = [asdict(part) for part in found.parts]
    if output_format == "json":
        print_object({**found.figures, "parts": parts, "problems": found.problems}, output_format)
    elif output_format == "csv":
        states = {part.name: part.state for part in found.parts}
        print_object({**found.figures, **states, "problems": " ".join(found.problems)}, output_format)
    else:
        print_rows([{"figure": name, "value": value} for name, value in found.figures.items()], output_format)
        click.echo()
        print_rows(parts, output_format)
    if found.problems:
        raise click.ClickException(" ".join(found.problems))
