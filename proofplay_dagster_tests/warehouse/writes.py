import pyarrow as pa

from proofplay_dagster_tests.local.waiting import eventually

A_ZONE = pa.table({"screen_id": ["LIFT-1"], "timezone": ["UTC"]})


def a_slow_query(thread, writer):
    """The future of a query that has begun, and would take a minute."""
    sql = "SELECT sum(sleepEachRow(0.1)) FROM numbers(600) SETTINGS max_block_size = 1"
    running = thread.submit(writer.execute, sql)
    begun = "SELECT count() FROM system.processes WHERE query LIKE 'SELECT sum(sleep%' AND read_rows > 1"
    eventually(lambda: writer.value(begun))
    return running
