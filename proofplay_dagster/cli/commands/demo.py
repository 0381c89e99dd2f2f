import time
from contextlib import suppress

import click

from proofplay_dagster.cli.output import format_option, say
from proofplay_dagster.errors import ProofplayError

_UPLOAD_SECONDS = 300


@click.command("demo")
@click.option("--exit", "stops", is_flag=True, help="Stop after the result.")
@format_option
def command(stops: bool, output_format: str) -> None:
    """Run everything with a simulated fleet, in a temporary home.

    Prints what the screens played beside what the reports count, and exits 1 if they differ.
    """
    from proofplay_dagster import days
    from proofplay_dagster.cli.demo import tour
    from proofplay_dagster.cli.demo.home import temporary_home
    from proofplay_dagster.cli.demo.story import Story
    from proofplay_dagster.local import services, stack
    from proofplay_dagster.settings import Settings
    from proofplay_dagster.warehouse.connect import open_warehouse

    settings = Settings.load()
    story = Story(days.now_ms(), settings.timezone)
    is_done = False
    with stack.until_interrupted(), temporary_home(settings, story.month.first_day) as home:
        say("Starting Kafka and ClickHouse.")
        with services.broker_url(home), open_warehouse(home) as warehouse:
            from proofplay_dagster.cli.demo import steps  # Dagster's partitions read the settings on import.

            players = steps.run(warehouse, story, output_format)
            say("")
            # Only now, so that the daemon's runs do not compete with the steps.
            with stack.running(home, tell=say) as addresses:
                is_done = True
                for role, address in addresses.items():
                    say(f"{role:8} {address}")
                if not stops:
                    say(tour.directions(home, story, addresses["console"]))
                    say("\nProofplay is ready. Press Ctrl-C to stop it and delete the demo's home.")
                while not stops:
                    time.sleep(_UPLOAD_SECONDS)
                    with suppress(ProofplayError):  # The next upload sends these lines too.
                        players.upload(addresses["ingest"], days.now_ms())
    if not is_done:
        raise click.Abort
