from dataclasses import asdict

import click

from proofplay_dagster.cli.output import format_option, print_object, print_rows, say


@click.command()
@format_option
def command(output_format: str) -> None:
    """Show the lag, how fresh the reports are, each service's health, and what holds uploads up.

    Exits 1 if the broker or the warehouse does not answer, or a service keeps failing.
    """
    from proofplay_dagster.home import Home
    from proofplay_dagster.operations import status

    state = status.assess(Home.load())
    services = [asdict(service) for service in state.services]
    if output_format == "json":
        troubles = [{"kind": trouble.kind, "text": trouble.text} for trouble in state.troubles]
        lists = {"parts": services, "problems": state.problems, "troubles": troubles}
        print_object({**state.figures, **lists}, output_format)
    elif output_format == "csv":
        states = {service.name: service.state for service in state.services}
        print_object({**state.figures, **states, "problems": " ".join(state.problems)}, output_format)
    else:
        print_rows([{"figure": name, "value": value} for name, value in state.figures.items()], output_format)
        click.echo()
        print_rows(services, output_format)
        for trouble in state.troubles:
            say(trouble.text)
    if state.problems:
        raise click.ClickException(" ".join(state.problems))
