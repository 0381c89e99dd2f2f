"""`proofplay key`: the keys that sign tokens and evidence."""

from typing import TYPE_CHECKING

import click

from proofplay_dagster.cli.output import format_option, print_object, print_rows, say

if TYPE_CHECKING:
    from proofplay_dagster.key_ring import KeyRing

_KINDS = ("tokens", "evidence")
_kind_argument = click.argument("kind", type=click.Choice(_KINDS))


def _ring(kind: str) -> "KeyRing":
    from proofplay_dagster.home import Home
    from proofplay_dagster.key_ring import KeyRing

    return KeyRing(Home.load(), kind)


@click.group()
def command() -> None:
    """Show, rotate and retire the keys that sign tokens and evidence."""


@command.command()
@click.option("--all", "every", is_flag=True, help="Also the earlier keys, which older evidence needs.")
@format_option
def show(every: bool, output_format: str) -> None:
    """Print the network's public key, for `proofplay verify --key`. It is safe to publish."""
    from proofplay_dagster.billing.evidence import keys

    ring = _ring(keys.KEYS)
    newest = ring.newest()
    rows = [
        {"algorithm": "Ed25519", "key": keys.text(key), "number": number}
        for number, key in keys.public_keys(ring.home).items()
        if every or number == newest
    ]
    if output_format == "table":
        click.echo("\n".join(str(row["key"]) for row in rows))
    elif every:
        print_rows(rows, output_format)
    else:
        print_object(rows[0], output_format)


@command.command("list")
@format_option
def list_keys(output_format: str) -> None:
    """List the keys in force. The newest of each kind signs, and all are accepted."""
    rows = [
        {"kind": ring.name, "number": number, "signs": number == ring.newest()}
        for ring in map(_ring, _KINDS)
        for number in ring.numbers()
    ]
    print_rows(rows, output_format)


@command.command()
@_kind_argument
def rotate(kind: str) -> None:
    """Make a new key, which signs from now on. What the older ones signed stays good."""
    number = _ring(kind).rotate()
    advice = {
        "tokens": "`proofplay token` now prints new tokens. The old ones work until their key is retired.",
        "evidence": "Publish what `proofplay key show --all` prints.",
    }
    say(f"Made {kind} key {number}. {advice[kind]} Take a backup: no earlier one has this key.")


@command.command()
@_kind_argument
@click.argument("number", type=int)
@click.option("--apply", is_flag=True, help="Delete the key. Without this, only show what depends on it.")
@click.option("--force", is_flag=True, help="With --apply: even if screens would be locked out.")
@format_option
def retire(kind: str, number: int, apply: bool, force: bool, output_format: str) -> None:
    """Stop accepting an old key. For a token key, list the screens that still use it."""
    from proofplay_dagster.operations.recovery import key_use
    from proofplay_dagster.pipeline.checks.retention import KEPT_DAYS
    from proofplay_dagster.warehouse.connect import open_warehouse

    ring = _ring(kind)
    ring.check_retirable(number)
    if kind == "evidence":
        say(f"Without key {number}, this home rejects the files that it signed. Each can be written again.")
    elif not (apply and force):  # A key that has leaked must go even while the warehouse is down.
        with open_warehouse(ring.home) as warehouse:
            screens = key_use.dependents(warehouse, number)
        print_rows(screens, output_format)
        unknown = sum(screen["uses_key"] == "unknown" for screen in screens)
        say(
            f"Screens whose last imported upload used key {number}: {len(screens) - unknown:,}. "
            f"Active screens that may use it, having sent nothing in the {KEPT_DAYS['raw_uploads']} days "
            f"for which uploads are kept: {unknown:,}."
        )
        if apply and screens:
            raise click.ClickException("Nothing was retired. Give them new tokens first, or add --force.")
    if apply:
        ring.retire(number)
    say(f"Retired {kind} key {number}." if apply else "Nothing was changed. To retire it, add --apply.")
