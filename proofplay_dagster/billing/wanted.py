"""Lists of ids that are sent with a query as temporary tables, since a bound value is too small for them."""

from collections.abc import Iterable

import pyarrow as pa


def orders(order_ids: Iterable[str]) -> dict[str, pa.Table]:
    """The `tables` of a query that reads `wanted_orders`."""
    return {"wanted_orders": pa.table({"order_id": pa.array(list(order_ids), pa.string())})}
