import os
from pathlib import Path

import click

from proofplay_dagster.cli.output import format_option, print_object, printable, say


def _written(key: str) -> list[str]:
    if not os.path.isfile(key):  # noqa: PTH113 (Path raises on a name that is too long.)
        return [key]
    with click.open_file(key, encoding="utf-8-sig", errors="replace") as file:
        return str(file.read(100_000)).split() or [""]


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--key",
    "given",
    metavar="KEY",
    multiple=True,
    help="What `proofplay key show` prints, or a file of such keys. May be repeated. Default: this home's.",
)
@format_option
def command(file: Path, given: tuple[str, ...], output_format: str) -> None:
    """Check an evidence file's signature, and recount its invoice from its lines.

    Needs no service. Exits 1 if the file was altered or disagrees.
    """
    from proofplay_dagster.billing.evidence import keys
    from proofplay_dagster.billing.evidence.verify import verify
    from proofplay_dagster.settings import Settings

    trusted = [keys.parse(key) for each in given for key in _written(each)]
    verified = verify(file, trusted or keys.trusted_by_default(Settings.load()))
    invoice, lines = verified.header.invoice, verified.verdicts
    figures = ("billable_plays", "amount", "adjustment", "total", "discount", "charges", "credits", "payable")
    row = {name: getattr(invoice, name) for name in ("number", "month", "order_id", "advertiser", *figures)}
    print_object({**row, "lines": lines.total(), "verified": True}, output_format)
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in lines.most_common()) or "none"
    say(f"The signature is good, and the lines ({counts}) give invoice {invoice.number} to the cent.")
    for each in getattr(verified.header, "corrections", ()):
        say(
            printable(
                f"Correction {each.number} ({each.kind}, {each.made_at:%Y-%m-%d}) bears on it: {each.reason}"
            )
        )
