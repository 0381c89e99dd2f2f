"""Broker to summaries: Proofplay's Dagster jobs beside its peers, on the same lines.

    python benchmarks/importing.py [--cycles 5] [--screens 15000] [--uuids agent] [--alone] [--publish]

Each contender runs in a process of its own, which is timed once its modules are imported, and must count
every order's plays exactly. Proofplay judges every play against a full catalogue. `peers/` says what the
others leave out. Times vary by a fifth, so pandas runs three times, and Proofplay before and after each peer,
in a new home. Their medians count.
"""

import gzip
import os
import re
import statistics
from pathlib import Path

import click
import harness
from peers import engine_alone, old_pipeline, plain_pandas

from proofplay_dagster.cli.output import say
from proofplay_dagster.local import services
from proofplay_dagster.warehouse.connect import open_warehouse

DOCS = Path(__file__).parent.parent / "docs"
TABLE = re.compile(r"(?m)^\| Pipeline \|.*\n(?:\|.*\n)+")
BYTES_A_PLAY = "SELECT sum(bytes_on_disk) / sum(rows) FROM system.parts WHERE active AND table = 'plays'"
PROOFPLAY, PANDAS = "Proofplay", "Plain pandas"
UUIDS = {"agent": "the agent's UUIDs", "random": "random UUIDs"}


def proofplay():
    seconds = sum(harness.through_the_jobs().values())
    with open_warehouse() as warehouse:
        return seconds, harness.plays_by_order(warehouse)


def contest(screens, cycles, uuids, alone):
    """Each contender's lines a second."""
    with harness.fresh_home() as home, services.broker_url(home) as url, open_warehouse(home) as warehouse:
        fleet = harness.recent_fleet(home, screens, uuids=uuids)
        harness.book(warehouse, fleet)
        text = home.path / "lines.txt"
        lines = harness.publish(url, map(fleet.cycle, range(cycles)))
        say(f"{lines:,} lines with {UUIDS[uuids]} wait in Kafka, {fleet.unique_lines(cycles):,} different.")
        peers = {
            PANDAS: (plain_pandas.run, url),
            "MariaDB's LOAD DATA": (old_pipeline.run, text, False),
            "ClickHouse alone, from text": (engine_alone.text_insert, text),
            "The ceiling: parsed, sorted rows": (engine_alone.ceiling,),
        }

        def timed(name, home, *call):
            harness.settle(warehouse)
            run = harness.measured(home, *call)
            seconds, plays = run.result
            harness.check(name, plays, fleet.plays_by_order(cycles))
            say(
                f"{name}: {seconds:.1f} s, {run.peak_mb} MB in Python, {run.engine_peak_mb} MB in the engine."
            )
            return lines / seconds

        rates = {PROOFPLAY: [timed(PROOFPLAY, home, proofplay)], **{name: [] for name in peers}}
        for name in [] if alone else [*peers, PANDAS, PANDAS]:
            if text in peers[name] and not text.exists():
                write_text(text, map(fleet.cycle, range(cycles)))
            rates[name].append(timed(name, home, *peers[name]))
            with harness.fresh_home(broker_url=url) as another, open_warehouse(another) as empty:
                harness.book(empty, fleet)
                rates[PROOFPLAY].append(timed(PROOFPLAY, another, proofplay))
        say(f"plays takes {disk(warehouse)}.")
        return {name: statistics.median(each) for name, each in rates.items() if each}


def write_text(path, runs_of_uploads):
    """Synced, or the next contender would share the disk with its gigabyte."""
    with path.open("wb") as file:
        file.writelines(gzip.decompress(upload.body) for uploads in runs_of_uploads for upload in uploads)
        file.flush()
        os.fsync(file.fileno())


def disk(warehouse):
    sizes = [f"{warehouse.value(BYTES_A_PLAY):.2f} bytes a play as inserted"]
    for statement, state in {
        "OPTIMIZE TABLE plays FINAL": "merged",
        "ALTER TABLE plays CLEAR COLUMN uuid SETTINGS mutations_sync = 2": "without the UUID",
    }.items():
        warehouse.execute(statement)
        sizes.append(f"{warehouse.value(BYTES_A_PLAY):.2f} {state}")
    return ", ".join(sizes)


def table(results):
    rows = [
        [
            "Pipeline",
            *(name for uuids in results for name in (f"Lines a second, {UUIDS[uuids]}", "Proofplay's ratio")),
        ]
    ]
    rows.append(["---"] * len(rows[0]))
    for name in next(iter(results.values())):
        cells = [
            (f"{round(rates[name], -3):,.0f}", f"{rates[PROOFPLAY] / rates[name]:.2f}")
            for rates in results.values()
        ]
        rows.append([name, *(cell for pair in cells for cell in pair)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


@click.command(help=__doc__)
@click.option("--cycles", default=5, help="Quarters of an hour, of 139 lines a screen.")
@click.option("--screens", default=15_000)
@click.option("--uuids", type=click.Choice(list(UUIDS)), multiple=True, default=list(UUIDS))
@click.option("--alone", is_flag=True, help="Leave out the peers.")
@click.option("--publish", is_flag=True, help="Write the table into docs/.")
def main(cycles, screens, uuids, alone, publish):
    results = {each: contest(screens, cycles, each, alone) for each in uuids}
    click.echo(table(results))
    if publish:
        page = DOCS / "reference" / "benchmarks.md"
        page.write_text(TABLE.sub(table(results), page.read_text(encoding="utf-8"), 1), encoding="utf-8")


if __name__ == "__main__":
    main()
