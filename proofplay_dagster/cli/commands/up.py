import sys
import time

import click

from proofplay_dagster.cli.output import say


@click.command("up")
@click.option(
    "--only",
    type=click.Choice(["ingest", "dagster", "console", "worker", "alerts"]),
    help="Run one role, and what it needs.",
)
def command(only: str | None) -> None:
    """Run everything in the foreground, until Ctrl-C or SIGTERM.

    Refuses a server of yours that is set up unsafely, and says how to fix it. `doctor` checks more.
    """
    from player_agent.protocol import HEALTH_PATH
    from proofplay_dagster.console.accounts import Accounts
    from proofplay_dagster.console.store import Store
    from proofplay_dagster.home import Home
    from proofplay_dagster.local import probe, stack
    from proofplay_dagster.operations.doctor import examining

    with stack.until_interrupted():
        home = Home.load(create=True)
        for finding in examining.before_starting(home, only):
            say(finding.detail)
        with stack.running(home, only, say) as addresses:
            for role, address in addresses.items():
                say(f"{role:8} {address}")
            say(f"{'logs':8} {home.path / 'logs'}")
            if "console" in addresses and sys.stderr.isatty():
                say(f"Sign in to the console, once, within an hour: {Accounts(Store(home)).login_link()}")
            elif "console" in addresses:  # Whoever reads a log must not get in.
                say("To sign in to the console, run `proofplay user link`.")
            if "ingest" in addresses and not probe.answers_ok(addresses["ingest"] + HEALTH_PATH, 10):
                say("The broker is not accepting uploads, so players are told to wait. See ingest.log.")
            say("Proofplay is ready. Press Ctrl-C to stop it.")
            while True:
                time.sleep(1)
