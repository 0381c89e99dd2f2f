import gzip
import json

import pytest

from proofplay_dagster_tests.pipeline.files.old_logs import imported, rows, saved, starts

STATS = b"""<?xml version="1.0" encoding="utf-8"?>\r
<stats>\r
<stat type="Layout" fromdt="2026-10-05 09:00:00" todt="2026-10-05 09:00:20" scheduleid="" layoutid="7"/>
<stat type="media" fromdt="2026-10-05 09:00:00" todt="2026-10-05 09:00:20" mediaid="background"/>
<stat type="media" fromdt="2026-10-05 09:00:00" todt="2026-10-05 09:00:10" layoutid="7" mediaid="31"/>\0\0
<stat type="Media" fromdt="2026-10-05 09:00:10" todt="2026-10-05 09:00:20" layoutid="7" mediaId="32"/>
<stat type="layout" fromdt="2026-10-05 09:00:20" todt="2026-10-05 09:00:30" layoutid="splash" mediaid="null"/>
<stat type="layout" fromdt="2026-10-04 00:00:00" todt="2026-10-05 00:00:00" layoutid="7" count="360"/>
<stat type="layout" fromdt="yesterday" layoutid="7"/>
</stats>"""
XIBO = {"source": "xibo", "screen_id": "LIFT-1"}

ENTRY = [4456, "LIFT-1", 1, 5001, "SODA", 5003, 2, 0, "2026-10-05T10:14:50.200", 10_000, "", ""]
SECOND = {"frame_id": "LIFT-1", "campaign_id": "SODA", "ad_copy_id": 5001, "duration": 9_200}


def request(*entries):
    return json.dumps({"api_key": "s3cret", "player_id": 12, "pop": entries}).encode()


def test_a_xibo_layout_is_the_airing_and_a_total_is_not(network, tmp_path):
    path = saved(tmp_path / "stats.xml", STATS)
    counts = network.json("import", "--source", "xibo", "--screen", "LIFT-1", "--order", "7=SODA", path)
    assert counts == {
        "received": 4,
        "accepted": 2,
        "duplicates": 0,
        "set_aside": 2,
        "skipped": 3,
        "import_id": 1,
        "skipped_by_kind": {"media": 3},
        "unmapped_ids": {},
    }
    assert imported(network, path, **XIBO)["duplicates"] == 2  # Whatever the mapping.
    assert network.plays_by_reason() == {"billable": 1, "house": 1}
    total, broken = network.json("set-aside", "show")[:2]
    assert (total["reason"], total["line_number"], total["origin"]) == ("not_one_play", 6, str(path))
    assert broken["text"] == '<stat type="layout" fromdt="yesterday" layoutid="7" />'
    gaps = network.json("report", "gaps", "--from", "2026-10-05", "--to", "2026-10-05")
    assert not [gap for gap in gaps if gap["missing_lines"]]


def test_rows_that_waited_for_a_mapping_can_be_reprocessed_with_it(network, tmp_path):
    mapping = saved(tmp_path / "orders.csv", b"id,order_id\n31,SODA\n")
    options = ("--source", "xibo", "--screen", "LIFT-1", "--rows", "media", "--orders", mapping)
    result = network.run("import", *options, saved(tmp_path / "stats.xml", STATS))
    assert "Skipped rows: layout (4), background (1)." in result.stderr
    assert "Ids without an order: 32 (1)." in result.stderr
    imported(network, saved(tmp_path / "a.log", rows(1, "2026-10-05 10:00:00", code=5)))
    for fix in (("--reason", "unmapped_id", "--order", "32=SODA"), ("--type", "5=play")):
        network.run("set-aside", "reprocess", *fix, "--apply")
    assert network.plays_by_reason() == {"billable": 3}
    assert network.warehouse.query("SELECT import_id FROM raw_batches ORDER BY batch")[0].to_pylist() == [
        1,
        2,
        1,
        2,
    ]


def test_xibo_media_rows_can_be_the_airings_and_a_torn_file_gives_what_it_has(network, tmp_path):
    path = saved(tmp_path / "stats.xml", STATS[:-30])
    counts = imported(network, path, **XIBO, airings="media", orders={"31": "SODA", "32": "SODA"})
    assert "line 9, column 0. Only its first 6 rows" in counts["refused"]["stats.xml"]
    assert network.plays_by_reason() == {"billable": 2}


def test_broadsign_entries_count_once_in_either_form_and_the_key_is_kept_nowhere(network, tmp_path):
    names = "display_unit_id frame_id n_screens ad_copy_id campaign_id schedule_id impressions interactions"
    as_object = dict(zip([*names.split(), "end_time", "duration"], ENTRY, strict=False))
    with_it = [*ENTRY[:3], 5002, *ENTRY[4:], {"api_key": "s3cret"}]
    log = [request(ENTRY, with_it), request(as_object, {**SECOND, "end_time": "2026-10-05T10:15:00"})]
    saved(tmp_path / "in/a.json.gz", gzip.compress(b"\r\n".join(log)))
    saved(tmp_path / "in/b.json", request({**SECOND, "api_key": "s3cret"}, 7))
    saved(tmp_path / "in/c.json", request(ENTRY)[:-9])

    counts = imported(network, tmp_path / "in", source="broadsign")
    assert [counts[name] for name in ("accepted", "duplicates", "set_aside")] == [3, 1, 2]
    assert "its JSON is broken" in counts["refused"]["c.json"]
    assert network.plays_by_reason() == {"billable": 1, "overlap": 1, "short": 1}
    assert starts(network)[0] == "2026-10-05 13:14:40.200"
    bodies = network.warehouse.query("SELECT hex(body) AS body FROM raw_uploads")["body"].to_pylist()
    kept = [
        counts,
        [gzip.decompress(bytes.fromhex(body)) for body in bodies],
        network.json("set-aside", "show"),
    ]
    assert "SODA" in str(kept)
    assert "s3cret" not in str(kept)


@pytest.mark.parametrize(
    ("options", "cases"),
    [
        (
            XIBO,
            {
                b'<!DOCTYPE s [<!ENTITY a "7">]><stats><stat layoutid="&a;"/></stats>': "never expanded",
                b"<html></html>": "its root is <html>",
                rows(1)[0]: "not a xibo log, but a play log",
            },
        ),
        ({"source": "broadsign"}, {STATS: "but XML", b"[1]": "`pop` list", b"[" * 10**5: "JSON is broken"}),
        (
            {"source": "legacy"},
            {STATS: "but XML", b"1;1;A;a;play;1;2;LIFT-1;x\n": "a Proofplay player's log"},
        ),
    ],
)
def test_a_file_of_the_wrong_kind_is_refused_by_name(network, tmp_path, options, cases):
    paths = [saved(tmp_path / f"{n}.log", content) for n, content in enumerate(cases)]
    counts = imported(network, *paths, **options)
    assert counts["received"] == 0
    for path, why in zip(paths, cases.values(), strict=True):
        assert why in counts["refused"][path.name]
