"""The demo's steps, in order. Each tells the user what it does."""

from pathlib import Path

from proofplay_dagster import days
from proofplay_dagster.billing import amendments, closing
from proofplay_dagster.billing.evidence import keys
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.cli.demo import catalog, network
from proofplay_dagster.cli.demo.comparison import compare
from proofplay_dagster.cli.demo.players import Players
from proofplay_dagster.cli.demo.story import DARK_BUILDING, DISPUTED_ORDER, LATE_SCREEN, Story
from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps.make_goods import granting, shortfall
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.pipeline.checks import reconciliation
from proofplay_dagster.reports import pack
from proofplay_dagster.runs import runner
from proofplay_dagster.simulator.endpoint import endpoint_url
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.verify import verify


def run(warehouse: Warehouse, story: Story, output_format: str) -> Players:
    """Raises unless the reports agree with what played. Returns the screens, which can play on."""
    home = warehouse.home
    files = home.settings.cache / "demo"  # They outlast the demo's home.
    say(f"Loading the catalogue of {network.NAME}, a made-up network of {len(story.buildings)} buildings.")
    catalog.write(story, files / "catalog")
    amendments.load(warehouse, [files / "catalog"], None)
    players = Players(story, Tokens(home).issue(list(story.screens)))
    with endpoint_url(home) as url:
        _play(story, players, url)
        say("Running the Dagster jobs: import, summaries and the gap map.")
        runner.sync(warehouse)
        _make_good(warehouse, story)
        invoices = closing.close(warehouse, story.month, sync=runner.import_waiting).invoices
        payable = sum(invoice.payable for invoice in invoices)
        say(f"Closed {story.month}: {len(invoices)} invoices, with {payable:,} payable in all.")
        say(f"{LATE_SCREEN}, offline since {story.offline_day}, is back. Its plays go on the next invoices.")
        players.upload(url, story.now_ms)
        runner.sync(warehouse)
    _save_files(warehouse, story, files)
    _show_result(warehouse, story, players, output_format)
    return players


def _play(story: Story, players: Players, url: str) -> None:
    say(f"{len(story.screens)} screens play from {story.first_day} until now, and upload to the endpoint.")
    players.upload(url, days.start_ms(story.offline_day, story.zone))
    players.upload(url, days.start_ms(story.yesterday, story.zone), offline=[LATE_SCREEN])
    faults = ", ".join(sorted(players.faults.values())).replace("_", " ")
    say(f"Yesterday {len(players.faults)} of them ran the real agent, each with a fault: {faults}.")
    players.run_agents(url)
    players.upload(url, story.now_ms, offline=[LATE_SCREEN])


def _make_good(warehouse: Warehouse, story: Story) -> None:
    day, building = story.dark_day, DARK_BUILDING.name
    missed = shortfall.assess(warehouse, DISPUTED_ORDER.order_id, day, day, Places(venues=(building,)))
    grant = granting.credit(warehouse, missed, f"{building} had no power on {day}.")
    say(
        f"{DISPUTED_ORDER.advertiser} disputes {day}. The gap map shows {building} dark all day, "
        f"so about {missed.explained:,} plays are made good with a credit of {grant.amount:,}."
    )


def _save_files(warehouse: Warehouse, story: Story, files: Path) -> None:
    """The disputed order's files and the dark building's statement, as `invoice pack` writes them."""
    folders = list(pack.folders(warehouse, story.month, files, "en"))
    invoice, owner = (
        next(folder for folder in folders if folder.path.name.endswith(pack.file_name(name)))
        for name in (DISPUTED_ORDER.order_id, DARK_BUILDING.owner)
    )
    invoice.write()
    owner.write()
    for refusal in pack.write_evidence(warehouse, story.month, files, [invoice]).values():
        raise refusal
    key = keys.signing_key(warehouse.home).public_key()
    (invoice.path / "key.txt").write_text(f"{keys.text(key)}\n")
    lines = verify(invoice.path / "evidence.jsonl.gz", [key]).verdicts.total()
    say(f"\nThe advertiser's proof of play, statement and signed evidence ({lines:,} lines, verified):")
    say(f"  {invoice.path}\nThe building's revenue share:\n  {owner.path}")


def _show_result(warehouse: Warehouse, story: Story, players: Players, output_format: str) -> None:
    rows, problems = compare(warehouse, players.played, story.first_day, story.today)
    reconciled = reconciliation.everything(warehouse, quick=True)
    advertisers: dict[object, str] = {order.order_id: order.advertiser for order in network.ORDERS}
    say("")
    named = [{"order_id": row["order_id"], "advertiser": advertisers[row["order_id"]], **row} for row in rows]
    print_rows(named, output_format)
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
