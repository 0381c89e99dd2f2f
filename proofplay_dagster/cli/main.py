"""The `proofplay` command.

Each module of `commands/` defines one `command`. They import the heavy libraries inside their
functions, so that `--help` and small commands start at once.
"""

import importlib
import pkgutil
import signal
import sys
from io import TextIOWrapper
from typing import Any

import click

from proofplay_dagster.cli import backing_up, commands
from proofplay_dagster.errors import ProofplayError


def _interrupt(*_: object) -> None:
    """The first Ctrl-C lets the command clear up. A second ends it at once, which is safe at any point."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    raise KeyboardInterrupt


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the process's program. Its output is UTF-8, whatever the locale."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # A background job ignores it.
            signal.signal(signal.SIGINT, _interrupt)
        try:
            return super().__call__(*args, **kwargs)
        except SystemExit:
            raise
        except BaseException as error:
            # Libraries turn Ctrl-C into errors of their own, such as an ImportError while they load.
            if isinstance(error, Exception) and signal.getsignal(signal.SIGINT) != signal.SIG_DFL:
                raise
            sys.exit("Aborted!")

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [
            module.name.strip("_").replace("_", "-") for module in pkgutil.iter_modules(commands.__path__)
        ]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        modules = dict(zip(self.list_commands(ctx), pkgutil.iter_modules(commands.__path__), strict=True))
        if cmd_name not in modules:
            return None
        command: click.Command = importlib.import_module(
            f"{commands.__name__}.{modules[cmd_name].name}"
        ).command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            backing_up.after_command(ctx.invoked_subcommand)
            return result
        except ProofplayError as error:
            raise click.ClickException(str(error)) from error
        except Exception as error:
            if not (sentence := _explain_database_error(error)):
                raise
            raise click.ClickException(sentence) from error


def _explain_database_error(error: Exception) -> str:
    """What a database's own error means to a user. Nothing for any other, which is a fault of ours."""
    import sqlite3

    from clickhouse_connect.driver.exceptions import ClickHouseError

    from proofplay_dagster.logs import Censor
    from proofplay_dagster.settings import Settings

    cause = getattr(error, "orig", error)  # Dagster's come wrapped by SQLAlchemy.
    if isinstance(cause, ClickHouseError):
        name = "The warehouse"
    elif isinstance(cause, sqlite3.Error) or cause is not error:
        name = "The database of the console or of Dagster"
    else:
        return ""
    reason = Censor(Settings.load())(str(cause)).rpartition("DB::Exception: ")[2].strip().partition("\n")[0]
    return (
        f"{name} could not do what was asked: {reason[:400].rstrip('.')}. "
        "See `proofplay status` and the free disk space."
    )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="proofplay")
def main() -> None:
    """Billing-grade proof of play for advertising screens."""
