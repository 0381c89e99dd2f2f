from dataclasses import asdict

import click

from proofplay_dagster.cli.output import format_option, print_object, print_rows, say


@click.group("dead-letters")
def command() -> None:
    """See the messages that RabbitMQ keeps apart, and replay them."""


@command.command("list")
@click.option("--limit", type=click.IntRange(1), default=1000, show_default=True, help="The most to show.")
@format_option
def list_messages(limit: int, output_format: str) -> None:
    """Show each one's cause and first bytes. They stay where they are."""
    from proofplay_dagster.home import Home
    from proofplay_dagster.operations.recovery import dead_letters

    rows = dead_letters.listing(Home.load(), limit + 1)
    print_rows(rows[:limit], output_format)
    if not rows:
        say("There are no dead letters.")
    elif len(rows) > limit:
        say("There are more: raise --limit.")


@command.command()
@click.option("--screen", "screen_id", help="Take those that the endpoint did not write as this screen's.")
@format_option
def replay(screen_id: str | None, output_format: str) -> None:
    """Import them all, and then remove them from RabbitMQ.

    Their lines meet every check, and count once. Without --screen, a message that the endpoint did not
    write is set aside whole, with its bytes.
    """
    from proofplay_dagster.operations.recovery import dead_letters
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        messages, counts = dead_letters.replay(warehouse, screen_id)
    print_object({"messages": messages, **asdict(counts)}, output_format)
    if counts.accepted:
        say("The reports follow within ten minutes, or at `proofplay sync`.")
