import sysconfig
import time
from shlex import quote

import click

from proofplay_dagster.cli.output import format_option, say


@click.command("demo")
@click.option("--exit", "stops", is_flag=True, help="Stop after the result.")
@format_option
def command(stops: bool, output_format: str) -> None:
    """Run everything with a simulated fleet, in a temporary home.

    Prints what the screens played beside what the reports count, and exits 1 if they differ.
    """
    from proofplay_dagster.cli.demo.home import demo_day, temporary_home
    from proofplay_dagster.console.accounts import Accounts
    from proofplay_dagster.console.store import Store
    from proofplay_dagster.local import stack
    from proofplay_dagster.settings import Settings

    is_done = False
    with (
        stack.until_interrupted(),
        temporary_home(Settings.load()) as home,
        stack.running(home, tell=say) as addresses,
    ):
        from proofplay_dagster.cli.demo import steps

        steps.run(home, addresses["ingest"], output_format)
        is_done = True
        say("")
        for role, address in addresses.items():
            say(f"{role:8} {address}")
        if not stops:
            day = demo_day(home.settings)
            login_link = f"{Accounts(Store(home)).login_link()}?next=/gaps?to={day}"
            say(f"\nThe console, at that day's gap map (the link works once):\n  {login_link}")
            say(f"\nIn another terminal:\n  export PROOFPLAY_HOME={quote(str(home.path))}")
            say(f"  export PATH={quote(sysconfig.get_path('scripts'))}:$PATH")
            say(f"  proofplay report proof {steps.ORDER} --by screen")
            say(f"  proofplay invoice show {day:%Y-%m}")
            say(f"  proofplay report gaps --from {day} --to {day}")
            say("\nProofplay is ready. Press Ctrl-C to stop it and delete the demo's home.")
            while True:
                time.sleep(1)
    if not is_done:
        raise click.Abort
