"""Letting through only a SELECT that reads the views.

ClickHouse's `readonly` keeps a query from writing tables and from changing settings. It is not enough: the
embedded engine has no users or grants, and would still read and write the files of its machine. So the engine
first parses the query, and this looks at every node.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from proofplay_dagster.bi import views
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

MAX_QUERY_BYTES = 100_000

_SELECTS = ("SelectWithUnionQuery", "SelectIntersectExceptQuery")
_LISTING = re.compile(
    rf"(?i:SHOW TABLES)|(?i:DESC(RIBE)?( TABLE)?) ({'|'.join(f'{name}|`{name}`' for name in views.NAMES)})"
)
# As `system.functions` has them. A category that a later ClickHouse adds is refused.
_CATEGORIES = [
    *("Aggregate Functions", "Arithmetic", "Arrays", "Bit", "Bitmap", "Comparison", "Conditional"),
    *("Dates and Times", "Distance", "Encoding", "Financial", "Geo", "Geo Polygon", "Hash", "IP Address"),
    *("JSON", "Logical", "Map", "Mathematical", "Null", "Random Number", "Rounding", "String"),
    *("String Replacement", "String Search", "String Splitting", "Time Series", "Time Window", "Tuple"),
    *("Type Conversion", "URL", "UUID"),
]
_OTHER_FUNCTIONS = [
    *("bar", "caseWithExpression", "currentDatabase", "digits", "formatReadableQuantity"),
    *("formatReadableSize", "formatReadableTimeDelta", "identity", "ignore", "materialize", "revision"),
    *("rowNumberInAllBlocks", "throwIf", "toTypeName", "transform", "version"),
]


class Refused(ProofplayError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} Only a SELECT from these views is allowed: {', '.join(views.NAMES)}.")


def checked(warehouse: Warehouse, text: str) -> str:
    """The query as it may be run in the views' database. Raises `Refused`, or the engine's syntax error."""
    if len(text.encode(errors="replace")) > MAX_QUERY_BYTES:
        raise ProofplayError(f"The query is longer than {MAX_QUERY_BYTES:,} bytes.")
    if _LISTING.fullmatch(listing := " ".join(text.split()).rstrip("; ")):
        return listing
    parsed = warehouse.row(SQL["parse"], text=text)
    tree = json.loads(parsed["tree"])
    if tree["type"] not in _SELECTS:
        raise Refused("That is not a SELECT.")
    refused = warehouse.query(SQL["refused_functions"], functions=_OTHER_FUNCTIONS, categories=_CATEGORIES)
    functions = set(refused["folded"].to_pylist())
    others = set(warehouse.query(SQL["databases"])["name"].to_pylist()) - {views.database(warehouse)}
    for node in _nodes(tree):
        _check(node, functions, others, views.database(warehouse))
    return str(parsed["formatted"])


def _check(node: dict[str, Any], functions: set[str], other_databases: set[str], database: str) -> None:
    if "out_file" in node:
        raise Refused("A query cannot write a file.")
    if "format_ast" in node or node.get("type") == "SetQuery":
        raise Refused("A query cannot have SETTINGS, or a FORMAT of its own.")
    if "table_function" in node and node["table_function"].get("name") != "numbers":
        raise Refused(f"A query cannot read from {node['table_function'].get('name')}(…).")
    if node.get("type") == "QueryParameter" and node["param_type"].strip().lower() == "identifier":
        raise Refused("A parameter cannot stand for a name.")
    # A bare name can be a function too, as in `arrayMap(file, paths)`, or a table, as in `x IN system.users`.
    for name in (node.get("name", ""), node.get("func_name", "")):
        if name.lower() in functions:
            raise Refused(f"A query cannot use {name}, as a function or as a name.")
    if qualifiers := node.get("name_parts", [])[:-1]:
        is_table = node["type"] == "TableIdentifier"
        if qualifiers[0] in other_databases or (is_table and qualifiers != [database]):
            raise Refused(f"A query cannot read {node['name']}.")


def _nodes(tree: object) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            yield node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node
