"""The `proofplay` command.

Each module of `commands/` defines one `command`. They import the heavy libraries inside their
functions, so that `--help` and small commands start at once.
"""

import importlib
import pkgutil
from typing import Any

import click

from proofplay_dagster.cli import commands
from proofplay_dagster.errors import ProofplayError


class _Commands(click.Group):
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
            return super().invoke(ctx)
        except ProofplayError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="proofplay")
def main() -> None:
    """Billing-grade proof of play for advertising screens."""
