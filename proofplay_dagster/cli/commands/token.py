import click

from proofplay_dagster.cli.output import format_option, print_rows


@click.command("token")
@click.argument("screens", metavar="SCREEN...", nargs=-1, required=True)
@click.option("--rotate", is_flag=True, help="End the screens' tokens at once, and print new ones.")
@click.option("--revoke", is_flag=True, help="End the screens' tokens at once, and print none.")
@format_option
def command(screens: tuple[str, ...], rotate: bool, revoke: bool, output_format: str) -> None:
    """Print the screens' upload tokens.

    A screen's token stays the same until it is rotated or revoked. After `proofplay key rotate tokens`, this
    prints a new one, and the old one still works.
    """
    from proofplay_dagster.home import WRONG_HOME, Home
    from proofplay_dagster.ingest.tokens import KEYS, Tokens
    from proofplay_dagster.key_ring import KeyRing

    if rotate and revoke:
        raise click.UsageError("Give --rotate or --revoke, not both.")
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
