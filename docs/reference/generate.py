"""Write the reference pages that follow from the code. `make docs` runs this."""

import inspect
import re
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from proofplay_dagster.cli.main import main as proofplay
from proofplay_dagster.home import Home
from proofplay_dagster.settings import PREFIX, Settings
from proofplay_dagster.warehouse import schema
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse

NOTICE = "<!-- `make docs` writes this page from the code. Change the code, not the page. -->"

# These depend on the user and the system, so the page gives Linux's.
_FOLDERS = {"home": "~/.local/share/proofplay", "cache": "~/.cache/proofplay"}


def _page(title: str, *blocks: str) -> str:
    return "\n\n".join(filter(None, [f"# {title}", NOTICE, *blocks])) + "\n"


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def settings_page() -> str:
    rows = []
    for setting in fields(Settings):
        default = _FOLDERS.get(setting.name, setting.default)
        name = f"`{PREFIX}{setting.name.upper()}`"
        rows.append([name, f"`{default}`" if default else "", setting.metadata["description"]])
    return _page(
        "Settings",
        "Set these as environment variables, or in a `.env` file in the working folder. The environment "
        "wins,\nand an empty variable means the default.",
        _table(["Name", "Default", "Meaning"], rows),
    )


def _command_blocks(command: click.Command, context: click.Context) -> list[str]:
    depth = context.command_path.count(" ") + 1
    blocks = [f"{'#' * depth} {context.command_path}"] if context.parent else []
    if isinstance(command, click.Group):
        blocks.append(inspect.cleandoc(command.help or "").replace("\b\n", "") if context.parent else "")
        for name in command.list_commands(context):
            if (child := command.get_command(context, name)) and not child.hidden:
                blocks += _command_blocks(child, click.Context(child, context, name))
        return blocks
    return [*blocks, f"```text\n{command.get_help(context)}\n```"]


def commands_page() -> str:
    context = click.Context(proofplay, info_name="proofplay", terminal_width=100, help_option_names=[])
    return _page(
        "Commands",
        "Commands print data to standard output and messages to standard error, in UTF-8. A day is "
        "`2026-10-31`\nor `31/10/2026`, a month is `2026-10` or `10/2026`, and an amount is `1250.00`, "
        "`1250,00` or `1.250,00`.",
        *_command_blocks(proofplay, context),
    )


def _descriptions() -> dict[str, str]:
    """By table or view, the latest comment that a migration has directly above its CREATE."""
    text = "\n".join(path.read_text(encoding="utf-8") for path in sorted(schema.MIGRATIONS.glob("*.sql")))
    commented = re.findall(r"(?m)((?:^--.*\n)+)CREATE [A-Z ]+ (\w+)", text)
    return {name: re.sub(r"(?m)^-- ?", "", comment).strip() for comment, name in commented}


def tables_page(warehouse: Warehouse) -> str:
    descriptions, sections = _descriptions(), {"Tables": [], "Views": []}
    for table in schema.tables(warehouse):
        name = table["name"]
        parameters = sorted(set(re.findall(r"\{(\w+):", table["definition"])))
        call = f"{name}({', '.join(f'{parameter} = …' for parameter in parameters)})"
        keys = {"Partitioned by": table["partition_key"], "Sorted by": table["sorting_key"]}
        columns = [
            [f"`{column['name']}`", f"`{column['type']}`", column["comment"]]
            for column in schema.columns(warehouse, name)
        ]
        sections["Views" if table["engine"].endswith("View") else "Tables"] += [
            f"### {name}",
            descriptions.get(name, ""),
            f"Read it as `{call}`." if parameters else "",
            " ".join(f"{words} `{key}`." for words, key in keys.items() if key),
            _table(["Column", "Type", "Meaning"], columns) if columns else "",
        ]
    return _page(
        "Tables",
        "The warehouse's tables and views. Read them freely, and leave the writing to Proofplay.",
        *(block for title, blocks in sections.items() for block in (f"## {title}", *blocks)),
    )


def pages(warehouse: Warehouse) -> dict[Path, str]:
    """Each page's path and text. `warehouse` only has to be migrated."""
    texts = {"commands": commands_page(), "settings": settings_page(), "tables": tables_page(warehouse)}
    return {Path(__file__).with_name(f"{name}.md"): text for name, text in texts.items()}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, open_warehouse(Home.open(Settings(home=Path(scratch)))) as migrated:
        for path, text in pages(migrated).items():
            path.write_text(text, encoding="utf-8")
