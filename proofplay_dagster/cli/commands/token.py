import click

from proofplay_dagster.cli.output import format_option, print_rows


@click.command("token")
@click.argument("screens", metavar="SCREEN...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Print the token of every active screen in the catalogue.")
@click.option("--rotate", is_flag=True, help="End the screens' tokens at once, and print new ones.")
@click.option("--revoke", is_flag=True, help="End the screens' tokens at once, and print none.")
@format_option
def command(screens: tuple[str, ...], every: bool, rotate: bool, revoke: bool, output_format: str) -> None:
    """Print the screens' upload tokens.

    A screen's token stays the same until it is rotated or revoked. After `proofplay key rotate tokens`, this
    prints a new one, and the old one still works.
    """
    from proofplay_dagster.home import WRONG_HOME, Home
    from proofplay_dagster.ingest.tokens import KEYS, Tokens
    from proofplay_dagster.key_ring import KeyRing

    if bool(screens) == every:
        raise click.UsageError("Name some screens, or give --all.")
    if every and (rotate or revoke):
        raise click.UsageError(
            "To change every token, use `proofplay key rotate tokens`. It locks nobody out."
        )
    if rotate and revoke:
        raise click.UsageError("Give --rotate or --revoke, not both.")
    screens = screens or _active_screens()
    home = Home.load(create=not (rotate or revoke))
    tokens = Tokens(home)
    if rotate or revoke:
        if not KeyRing(home, KEYS).numbers():
            raise click.ClickException(f"{home.path} has issued no token, so none was ended. {WRONG_HOME}")
        tokens.revoke(screens)
    rows = [
        {"screen_id": screen_id, **({"token": None, "revoked": True} if revoke else {"token": token})}
        for screen_id, token in tokens.issue(screens).items()
    ]
    print_rows(rows, output_format)


def _active_screens() -> tuple[str, ...]:
    from proofplay_dagster.catalog import in_service
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        if not (screens := in_service.screens(warehouse)):
            raise click.ClickException("The catalogue has no active screen. Load some, or name them.")
    return tuple(screen.screen_id for screen in screens)
