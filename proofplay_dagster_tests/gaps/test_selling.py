"""Stakes, make-goods and the preview of a close follow items, places, dayparts and audiences."""

from proofplay_dagster.gaps.make_goods import shortfall
from proofplay_dagster_tests.gaps.conftest import ORDERS
from proofplay_dagster_tests.network import plays


def by_item(ops, order_id="SODA"):
    rows = shortfall.assess(ops.warehouse, order_id).item_rows()
    return [(row["short"], row["in_gaps"], row["explained"], str(row["explained_value"])) for row in rows]


def test_a_frozen_spot_is_one_play_and_a_gap_and_a_long_programme_is_neither(ops):
    ops.catalog(
        screens="screen_id,opens,closes\nLIFT-1,08:00,11:00\n",
        orders=ORDERS + "SODA,Aurora,2026-10-05,2026-10-05,per_play,0.50,9000,10\n",
    )
    (frozen,) = plays(1, "2026-10-05 09:02", 373, 58 * 60_000)
    programme = plays(1, "2026-10-05 10:00", 374, 3_600_000, order="")
    ops.send([*plays(372, "2026-10-05 08:00"), frozen, *programme])
    gap = ("dark", "05 09:02:10", "05 10:00:00", None)
    assert (ops.gaps(), ops.plays_by_reason()) == ([gap], {"billable": 373, "house": 1})

    # As the first release left the map: with no long airings, and no rules in its watermark.
    stored = ops.warehouse.query(
        "SELECT * REPLACE (if(kind = 'mark', 0, first_seq) AS first_seq), 1 AS copies "
        "FROM gap_map WHERE kind != 'long'"
    )
    ops.warehouse.execute("TRUNCATE TABLE gap_entries")
    ops.warehouse.insert("gap_entries", stored)
    assert ops.gaps() == []
    ops.idle()
    assert ops.gaps() == [gap]
