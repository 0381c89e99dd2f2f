"""Impressions: plays times their screen's audience on the day."""

from string import Template

from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)


def totals_of(plays: str, version: str = "version") -> str:
    """A query for the `plays` and `impressions` of each `order_id` and `day` in the query `plays`.

    Its rows have those and a `screen_id`. `version` names the bound value that holds the catalogue's.
    """
    return Template(SQL["totals"]).substitute(plays=plays, version=version)
