from dataclasses import asdict

import click

from proofplay_dagster.cli.output import format_option, print_rows


@click.command()
@format_option
def command(output_format: str) -> None:
    """Check a deployment before it bills: version, grants, engine, replicas, topic, clocks and disks.

    Then take some plays through the import in a scratch database, retrying every step.
    Exits 1 if something is unsafe or could not be checked.
    """
    from proofplay_dagster.home import Home
    from proofplay_dagster.operations.doctor import examining

    findings = list(examining.examine(Home.load(create=True)))
    print_rows([asdict(finding) for finding in findings], output_format)
    if failed := dict.fromkeys(each.check for each in findings if each.state in ("unsafe", "unknown")):
        raise click.ClickException(f"Do not bill from this deployment yet. See: {', '.join(failed)}.")
