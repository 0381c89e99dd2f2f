from datetime import date, timedelta
from typing import TYPE_CHECKING, TextIO

import click

from proofplay_dagster.cli.options import DAY, check_period
from proofplay_dagster.cli.output import format_option, print_object, print_rows, say

if TYPE_CHECKING:
    from proofplay_dagster.home import Home


@click.command("simulate")
@click.option("--screens", type=click.IntRange(1, 150_000), help="[default: 200, or 15,000 with --bulk]")
@click.option("--from", "first", type=DAY, help="The first day.  [default: the last day]")
@click.option("--to", "last", type=DAY, help="The last day, included.  [default: the first, or yesterday]")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--faulty",
    type=click.FloatRange(0, 1),
    default=0.1,
    show_default=True,
    help="The share of screens with a fault.",
)
@click.option(
    "--ledger", type=click.File("w", "utf-8", lazy=False), help="Write every airing to this CSV file."
)
@click.option(
    "--bulk",
    "cycles",
    type=click.IntRange(1, 92),
    metavar="CYCLES",
    help="Run no agents: generate this many 15-minute cycles of the full load, from the first day's start.",
)
@format_option
def command(
    screens: int | None,
    first: date | None,
    last: date | None,
    seed: int,
    faulty: float,
    ledger: TextIO | None,
    cycles: int | None,
    output_format: str,
) -> None:
    """Upload the plays of simulated screens to this home.

    Real agents run on a virtual clock, with seeded faults. Every screen and order is named SIM-something,
    and the lines stay, so use a PROOFPLAY_HOME that bills nobody.
    """
    from proofplay_dagster import days
    from proofplay_dagster.home import Home
    from proofplay_dagster.ingest.tokens import Tokens
    from proofplay_dagster.settings import Settings
    from proofplay_dagster.simulator.endpoint import endpoint_url
    from proofplay_dagster.simulator.fleet import Fleet, check_past

    settings = Settings.load()
    zone = settings.timezone
    last = last or first or days.today(zone) - timedelta(days=1)
    first = first or last
    check_period(first, last)
    check_past(last, zone)
    if first < settings.first_day:
        raise click.UsageError(f"{first} is before PROOFPLAY_FIRST_DAY ({settings.first_day}).")
    if cycles and ledger:
        raise click.UsageError("--bulk keeps no ledger: it prints its exact counts.")
    home = Home.open(settings)
    if cycles:
        totals = _bulk(home, screens or 15_000, days.start_ms(first, zone), cycles, seed)
        print_object(totals, output_format)
    else:
        fleet = Fleet(screens or 200, first, last, zone, seed, faulty)
        with endpoint_url(home) as url:
            say(f"Simulating {len(fleet.plans):,} screens from {first} to {last}.")
            truth = fleet.upload_to(url, Tokens(home).issue(fleet.screen_ids))
        for injection in truth.faults:
            say(f"{injection.screen_id}: {injection.fault}")
        if ledger:
            truth.write_csv(ledger)
        print_rows(truth.by_day(zone), output_format)
    say("All is uploaded. `proofplay sync` brings it into the reports now.")


def _bulk(home: "Home", screens: int, start_ms: int, cycles: int, seed: int) -> dict[str, int]:
    from proofplay_dagster.ingest.tokens import Tokens
    from proofplay_dagster.simulator.bulk import BulkFleet
    from proofplay_dagster.simulator.bulk_upload import upload_all
    from proofplay_dagster.simulator.endpoint import endpoint_url

    fleet = BulkFleet(screens, start_ms=start_ms, seed=seed, prefix="SIM-")
    tokens = Tokens(home).issue(fleet.screens)
    totals = {"uploads": 0, "lines": 0, "unique_lines": fleet.unique_lines(cycles)}
    with endpoint_url(home) as url:
        for number in range(cycles):
            say(f"Uploading cycle {number + 1} of {cycles}.")
            uploads = fleet.cycle(number)
            upload_all(url, tokens, uploads)
            totals["uploads"] += len(uploads)
            totals["lines"] += sum(upload.newlines for upload in uploads)
    return totals
