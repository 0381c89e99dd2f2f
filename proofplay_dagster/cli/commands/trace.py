from datetime import datetime
from uuid import UUID

import click

from proofplay_dagster.cli.options import TIME
from proofplay_dagster.cli.output import format_option, print_rows, say


@click.command()
@click.argument("uuid", type=click.UUID, required=False)
@click.option("--screen", help="The screen.")
@click.option("--at", "moment", type=TIME, help="In the network's zone, or with an offset.")
@format_option
def command(uuid: UUID | None, screen: str | None, moment: datetime | None, output_format: str) -> None:
    """Follow a line from its upload to its invoice.

    Name it by its UUID, or by --screen and --at.
    """
    from proofplay_dagster.operations.recovery import trace
    from proofplay_dagster.warehouse.connect import open_warehouse

    if bool(uuid) == bool(moment) or (moment and not screen):
        raise click.UsageError("Give a UUID, or both --screen and --at.")
    with open_warehouse() as warehouse:
        if uuid:
            traces = trace.by_uuid(warehouse, uuid, screen, say)
            advice = "UUIDs expire a month after receipt: try --screen and --at."
        elif screen and moment:
            traces = trace.at(warehouse, screen, moment.replace(tzinfo=moment.tzinfo or warehouse.zone))
            advice = "`proofplay report gaps` says what is known of the screen then."
    if not traces:
        raise click.ClickException(f"No such line has been imported. {advice}")
    if output_format != "table":
        print_rows(traces, output_format)
        return
    for line in traces:
        print_rows(
            [{"field": name, "value": value} for name, value in line.items() if value not in (None, "")],
            "table",
        )
        click.echo()
