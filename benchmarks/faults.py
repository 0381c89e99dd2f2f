"""The long run of the fault suite: the whole system under faults, against the simulator's ledger.

    python benchmarks/faults.py [--seed 0] [--broker kafka|rabbitmq]

Exits 1 unless no confirmed line is lost, none counts twice, and every missing airing is in a gap.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click

from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.simulator.faults import FAULTS
from proofplay_dagster_tests.faults.storm import Plan, storm

LONG = Plan(
    screens=1500,
    hours=12,
    agents=2 * len(FAULTS),
    few=10,
    accidents=440,
    hangs=1,
    strikes={
        "endpoint killed": 8,
        "warehouse killed": 6,
        "broker killed": 3,
        "endpoint hung": 1,
        "warehouse hung": 1,
        "broker hung": 1,
        "merges stopped": 1,
        "disk full": 2,
    },
    dagster_strikes={
        "warehouse killed": 1,
        "broker killed": 1,
        "Dagster daemon killed": 2,
        "Dagster code server killed": 1,
        "Dagster run killed": 1,
        "Dagster run killed while starting": 1,
        "Dagster run hung": 1,
        "disk full": 1,
    },
    disk_megabytes=3000,
)


def plan_for(broker, seed):
    plan = replace(LONG, seed=seed, broker=broker)
    if broker == "kafka":
        return plan
    # RabbitMQ 3.10 does not come back by itself from a disk that filled faster than its alarm.
    first, second = ({**each, "disk full": 0} for each in (plan.strikes, plan.dagster_strikes))
    return replace(plan, strikes=first, dagster_strikes=second)


def show(outcome, seconds):
    groups = {"server": outcome.server, "screen": outcome.screens, "link": outcome.link}
    slowest = outcome.recovery_seconds
    print_rows(
        [
            {"where": where, "fault": fault, "count": count, "slowest_recovery_s": slowest.get(fault)}
            for where, faults in groups.items()
            for fault, count in sorted(faults.items())
        ],
        "table",
    )
    click.echo()
    audit = outcome.audit
    figures = {
        "faults on the server": outcome.server.total(),
        **{f"  of them, importers at {step}": count for step, count in sorted(outcome.steps.items())},
        "faults on screens": outcome.screens.total(),
        "requests and answers dropped": outcome.link.total(),
        "airings played": audit.played,
        **{
            f"lines {name}": outcome.books[name]
            for name in ("received", "accepted", "duplicates", "set_aside")
        },
        "confirmed and lost": audit.confirmed_and_lost,
        "counted twice": audit.counted_twice,
        **{f"missing, in a gap of kind {kind}": count for kind, count in sorted(audit.mapped.items())},
        "missing, in no gap": audit.unmapped,
        "wrong figures in reports": len(audit.wrong_reports),
        "seconds from the last kill until all was imported": slowest["all imported, with no help"],
        "seconds in all": round(seconds),
    }
    print_rows([{"figure": name, "value": value} for name, value in figures.items()], "table")


@click.command(help=__doc__)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--broker", type=click.Choice(["kafka", "rabbitmq"]), default="kafka", show_default=True)
def main(seed, broker):
    began = time.monotonic()

    def tell(news):
        say(f"{time.monotonic() - began:5.0f} s  {news}")

    with (
        tempfile.TemporaryDirectory(prefix="proofplay-faults-") as folder,
        storm(plan_for(broker, seed), Path(folder).resolve(), tell) as over,
    ):
        show(over.outcome, time.monotonic() - began)
    if not over.outcome.audit.is_clean:
        raise click.ClickException(
            " ".join(["The warehouse differs.", *over.outcome.audit.wrong_reports[:5]])
        )


if __name__ == "__main__":
    main()
