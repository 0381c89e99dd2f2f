"""A migrated database that each test copies, which costs a fifth of running the migrations again."""

import re
from graphlib import TopologicalSorter
from urllib.parse import urlsplit

_DEFINITIONS = """
SELECT name, create_table_query AS statement
FROM system.tables
WHERE database = currentDatabase() AND name != 'owning_home'
"""
# The engine hides the argument with which one view reads another. It is always the catalogue's version.
_HIDDEN = re.compile(r"(version = )?'\[HIDDEN\]'")
_NAMED = re.compile(r"\b(?:FROM|JOIN|IN|TO) `?(?:\w+\.)?(\w+)")  # The tables and views that one rests on.


class Template:
    def __init__(self, warehouse):
        self._warehouse = warehouse
        definitions = {
            row["name"]: _HIDDEN.sub("version = {version:UInt32}", row["statement"])
            for row in warehouse.rows(_DEFINITIONS)
        }
        reads = {name: {*_NAMED.findall(sql)} & definitions.keys() for name, sql in definitions.items()}
        in_order = [definitions[name] for name in TopologicalSorter(reads).static_order()]
        tables = [sql for sql in in_order if sql.startswith("CREATE TABLE")]
        # A request costs as much as a table, so they share one.
        self._statements = [" PARALLEL WITH ".join(tables), *(sql for sql in in_order if sql not in tables)]

    def copy_to(self, url):
        source, target = self._warehouse.database, urlsplit(url).path.strip("/")
        self._warehouse.execute(f"CREATE DATABASE {target}")
        self._warehouse.client.database = target  # A view's parameterized views are not qualified.
        try:
            for statement in self._statements:
                self._warehouse.execute(statement.replace(source, target))
            self._warehouse.execute(f"INSERT INTO migrations SELECT * FROM {source}.migrations")
        finally:
            self._warehouse.client.database = source
