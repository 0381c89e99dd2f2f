"""Which stored lines are voided. Every query that leaves them out takes its condition from here."""

from string import Template

from proofplay_dagster.sql import statements

SQL = statements(__file__)

NO_END = 2**62  # Of a void's range of starts or of offsets.

LOADED, EVER_FORGETTING = SQL["loaded"], SQL["ever_forgetting"]
ALL, FORGETTING, UNNUMBERING = "true", "forgets", f"(forgets OR end_ms = {NO_END})"


def covered_by(voids: str) -> str:
    """A condition on a row of `plays` or `screen_events`, given a query for rows of `voids`."""
    return Template(SQL["covered"]).substitute(voids=voids)


def standing(as_of: str = "{batch:UInt32}", which: str = ALL) -> str:
    """A query for the voids that stand as of a batch: a bound value, or `LOADED`.

    The duplicate search heeds only the `FORGETTING` ones. The gap map's search for missing seq heeds only
    the `UNNUMBERING` ones, since a void of some days in the middle of a boot loses no line.
    """
    return Template(SQL["standing"]).substitute(as_of=as_of, which=which)


def is_voided(as_of: str = "{batch:UInt32}", which: str = ALL) -> str:
    return covered_by(standing(as_of, which))


def filled(queries: dict[str, str], **conditions: str) -> dict[str, str]:
    """The queries with conditions in the place of their names. Other `$names` are left as they are."""
    return {name: Template(sql).safe_substitute(conditions) for name, sql in queries.items()}
