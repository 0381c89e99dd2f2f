"""Running a query on the views, after bringing up to date the days that it turns out to need."""

import json
import re
from collections.abc import Callable
from datetime import date
from typing import TypeVar

from clickhouse_connect.driver.exceptions import DatabaseError, OperationalError

from proofplay_dagster.bi import read_only, refreshing, views
from proofplay_dagster.bi.marks import State
from proofplay_dagster.bi.refreshing import Tell
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse

Answer = TypeVar("Answer")
Send = Callable[[str, dict[str, int | str]], Answer]  # Gets the query, and the settings to send it with.

# The import shares the engine's 3 GB, and comes first.
MAX_MEMORY_BYTES = 1 << 30
MAX_RESULT_BYTES = 1 << 28
MAX_SECONDS = 600

_LIMITS: dict[str, int | str] = {
    "max_memory_usage": MAX_MEMORY_BYTES,
    "max_bytes_before_external_group_by": MAX_MEMORY_BYTES // 3,
    "max_bytes_before_external_sort": MAX_MEMORY_BYTES // 3,
    "max_result_bytes": MAX_RESULT_BYTES,
    "max_execution_time": MAX_SECONDS,
    "priority": 1,
}
_TOO_MUCH = " Ask for fewer days or columns, add the rows up in the query, or read the Parquet files."
_ADVICE = {
    **dict.fromkeys(("TOO_MANY_ROWS_OR_BYTES", "MEMORY_LIMIT_EXCEEDED", "TIMEOUT_EXCEEDED"), _TOO_MUCH),
    "UNKNOWN_TABLE": f" The views are: {', '.join(views.NAMES)}.",
    "UNKNOWN_IDENTIFIER": " Text goes in single quotes. DESCRIBE lists a view's columns.",
    "CANNOT_PARSE_DATE": " Write a day as '2026-10-05', and a month as its first day.",
}
# Where the engine's message stops being of use. The tables that it suggests may be ones that cannot be read.
_DETAIL = re.compile(
    r":? (?:In scope|while executing|While|Expected one of:) | \((?:version|for url) | Maybe you meant \w+\."
)


class QueryFailed(ProofplayError):
    """The engine refused a user's query."""

    def __init__(self, error: DatabaseError) -> None:
        self.code = error.code or 1001
        reason = str(error).rpartition("DB::Exception: ")[2]
        reason = _DETAIL.split(reason)[0][:600].strip().rstrip(".")
        super().__init__(f"The query failed: {reason}.{_ADVICE.get(error.name or '', '')}")


def ask(warehouse: Warehouse, text: str, send: Send[Answer], tell: Tell = lambda _: None) -> Answer:
    """The answer to a user's query, which can only read the views."""
    try:
        query = read_only.checked(warehouse, text)
    except OperationalError:
        raise
    except DatabaseError as error:
        if "parseQueryToJSON" in str(error) and error.name == "BAD_ARGUMENTS":
            raise read_only.Refused("That is not a SELECT.") from error
        raise QueryFailed(error) from error

    def send_limited(sql: str, settings: dict[str, int | str]) -> Answer:
        try:
            return send(sql, settings | _LIMITS | {"readonly": 1})
        except DatabaseError as error:
            if isinstance(error, OperationalError) or views.BEHIND.search(str(error)):
                raise
            raise QueryFailed(error) from error

    return run(warehouse, query, send_limited, refreshing.prepare(warehouse), tell)


def run(
    warehouse: Warehouse, sql: str, send: Send[Answer], state: State, tell: Tell = lambda _: None
) -> Answer:
    """The answer to a query on the views, as of the `state` that `refreshing.prepare` gave, or later.

    A view fails on the days that it lacks, and names them. So only the days that the query reads are built.
    """
    asked = {"run_id": warehouse.run_id, "stamp": state.stamp, "asked_ms": state.asked_ms}
    settings: dict[str, int | str] = {
        "database": views.database(warehouse),
        "session_timezone": warehouse.zone.key,
        "log_comment": json.dumps(asked),
    }
    refreshed: set[tuple[str, date]] = set()
    while True:
        try:
            return send(sql, settings)
        except DatabaseError as error:
            if not (behind := views.BEHIND.search(str(error))):
                raise
            view, count, first = behind[1], int(behind[2]), behind[3]
            period = [day for day in refreshing.all_days(warehouse) if str(day) >= first][:count]
            # A query's own error could have the same words.
            if view not in views.BY_DAY or not period or (view, period[0]) in refreshed:
                raise QueryFailed(error) from error
        refreshing.refresh(warehouse, view, period, tell, state)
        refreshed |= {(view, day) for day in period}
