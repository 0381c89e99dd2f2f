"""The demo's steps, in order. Each tells the user what it does."""

from collections import Counter
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from proofplay_dagster.billing import amendments, closing, issued
from proofplay_dagster.billing.evidence import export
from proofplay_dagster.billing.months import Month
from proofplay_dagster.cli.demo import catalog
from proofplay_dagster.cli.demo.comparison import compare
from proofplay_dagster.cli.demo.home import demo_day
from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.pipeline.checks import reconciliation
from proofplay_dagster.reports import proof_sources
from proofplay_dagster.reports.pdf import document
from proofplay_dagster.reports.proof import BREAKDOWNS
from proofplay_dagster.runs import runner
from proofplay_dagster.simulator.fleet import Fleet
from proofplay_dagster.simulator.ledger import Ledger
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse

SCREENS = 200
ORDER = "SIM-SODA"  # Whose proof and evidence are saved.


def run(home: Home, ingest_url: str, output_format: str) -> None:
    """Raises unless the reports agree with the simulator's ledger."""
    day = demo_day(home.settings)
    fleet = Fleet(SCREENS, day, day, home.settings.timezone)
    with open_warehouse(home) as warehouse:
        files = home.settings.cache / "demo"  # They outlast the demo's home.
        catalog.write(fleet, files / "catalog")
        amendments.load(warehouse, [files / "catalog"], None)
        ledger = _play(home, fleet, ingest_url)
        say("Running the Dagster jobs: import, then summaries.")
        runner.sync(warehouse)
        _bill(warehouse, Month.containing(day), files)
        _show_result(warehouse, fleet, ledger, output_format)


def _play(home: Home, fleet: Fleet, ingest_url: str) -> Ledger:
    say(f"{len(fleet.plans)} screens play through {fleet.days[0]}, each with a real agent on a fast clock.")
    faults = Counter(plan.fault for plan in fleet.plans if plan.fault)
    say(f"{faults.total()} of them have a fault: {', '.join(sorted(faults)).replace('_', ' ')}.")
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Playing and uploading", total=len(fleet.plans))
        return fleet.upload_to(
            ingest_url, Tokens(home).issue(fleet.screen_ids), lambda: progress.advance(task)
        )


def _bill(warehouse: Warehouse, month: Month, files: Path) -> None:
    closing.close(warehouse, month, sync=runner.sync)
    invoices = issued.invoices(warehouse, month)
    say(f"Closed {month}: {len(invoices)} invoices, {sum(invoice.total for invoice in invoices):,} in all.")
    proof, evidence = files / f"{ORDER}.pdf", files / f"{ORDER}.jsonl.gz"
    proof.write_bytes(document.render(proof_sources.gather(warehouse, ORDER, breakdowns=BREAKDOWNS), "en"))
    export.save(warehouse, month, ORDER, evidence)
    say(f"An advertiser's proof of play: {proof}")
    say(f"The signed lines behind its invoice: {evidence}")


def _show_result(warehouse: Warehouse, fleet: Fleet, ledger: Ledger, output_format: str) -> None:
    rows, problems = compare(warehouse, fleet, ledger)
    reconciled = reconciliation.everything(warehouse)
    say("")
    print_rows(rows, output_format)
    say("")
    if problems := reconciled.problems + problems:
        raise ProofplayError(f"The reports disagree with the screens. {' '.join(problems[:5])}")
    counts = reconciled.counts
    say("lost_on_player: not yet flushed when the power was cut, or torn on the card.")
    say("held_for_clock: from a boot that never learnt the time, so set aside and not billed to a wrong day.")
    say(
        f"Every other play is reported once, on its own screen and day. {counts.received:,} lines received = "
        f"{counts.accepted:,} accepted + {counts.duplicates:,} duplicates + {counts.set_aside:,} set aside."
    )
