"""`proofplay alert`: trying the places that alerts go to."""

import click

from proofplay_dagster.cli.output import format_option, print_rows


@click.group()
def command() -> None:
    """Check where alerts go."""


@command.command()
@click.option("--kind", help="Only to the routes that take this kind of alert.")
@format_option
def test(kind: str | None, output_format: str) -> None:
    """Send a test message to the webhook and to every route. Exits 1 if any does not take it."""
    from concurrent.futures import ThreadPoolExecutor

    from proofplay_dagster.operations.alerts import routes
    from proofplay_dagster.operations.alerts.kinds import KINDS
    from proofplay_dagster.settings import Settings

    if kind and kind not in KINDS:
        raise click.UsageError(f"{kind!r} is not a kind of alert. The kinds are {', '.join(sorted(KINDS))}.")
    settings = Settings.load()
    chosen = [route for route in routes.load(settings) if not kind or route.takes(kind)]
    if not chosen:
        raise click.ClickException("These alerts go only to the log. Set PROOFPLAY_ALERT_ROUTES.")
    message = routes.new_message(settings, "test", kind or "", "firing", "This is a test. Nothing is wrong.")
    with ThreadPoolExecutor(len(chosen)) as threads:
        refusals = list(threads.map(lambda route: route.send(message), chosen))
    rows = [
        {"route": route.name, "delivered": not refusal, "reason": refusal}
        for route, refusal in zip(chosen, refusals, strict=True)
    ]
    print_rows(rows, output_format)
    if any(refusals):
        raise click.ClickException("Not every route took the test.")
