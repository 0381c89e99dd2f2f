import csv
import sys
from typing import Any

import click

from proofplay_dagster.cli.output import format_option, print_rows, say
from proofplay_dagster.rows import csv_cell

MAX_ROWS = 100_000  # Of a table or of JSON, which are laid out in memory.


@click.command("sql")
@click.argument("query")
@format_option
def command(query: str, output_format: str) -> None:
    """Run a SELECT on the views airings, delivery, invoices, gaps and screens.

    QUERY is ClickHouse's SQL, or - to read it from standard input. It can write nothing, and read nothing but
    the views. `DESCRIBE airings` lists a view's columns. The days that it reads are brought up to date first,
    so narrow it by `day`.
    """
    from proofplay_dagster.bi import querying
    from proofplay_dagster.pipeline.summaries import watermarks
    from proofplay_dagster.warehouse.connect import open_warehouse, refuse_if_unused

    text = sys.stdin.read() if query == "-" else query
    with open_warehouse() as warehouse:
        refuse_if_unused(warehouse)
        stale = watermarks.stale_days(warehouse)

        def send(sql: str, settings: dict[str, int | str]) -> Any:
            return warehouse.client.query_row_block_stream(sql, settings=settings, query_tz=warehouse.zone)

        with querying.ask(warehouse, text, send, say) as blocks:
            _print(blocks, output_format)
    if stale:
        say(f"{len(stale)} day(s) from {stale[0]} have changes that are not shown yet. Run `proofplay sync`.")


def _print(blocks: Any, output_format: str) -> None:
    names = blocks.source.column_names
    if output_format == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([map(csv_cell, names)] if names else [])
        for block in blocks:
            writer.writerows(map(csv_cell, row) for row in block)
        return
    rows: list[dict[str, object]] = []
    for block in blocks:
        rows += (dict(zip(names, row, strict=True)) for row in block)
        if len(rows) > MAX_ROWS:
            raise click.ClickException(
                f"The answer has over {MAX_ROWS:,} rows. Add a LIMIT, or use --format csv."
            )
    print_rows(rows, output_format)
    if not rows:
        say("No rows.")
