"""Each kind of gap, told as it happens in the field."""

from player_agent.protocol import UNVERIFIED_HEADER
from proofplay_dagster.days import now_ms
from proofplay_dagster_tests.gaps.conftest import event
from proofplay_dagster_tests.network import an_upload, at, plays

OFFICE = "screen_id,opens,closes\nLIFT-1,08:00,12:00\n"


def test_a_hole_needs_no_catalogue_and_shrinks_splits_and_closes(ops):
    lines = plays(20)
    ops.send(lines[:3] + lines[12:])
    assert ops.gaps() == [("lost", "05 09:00:30", "05 09:02:00", 9)]
    ops.send(lines[3:5] + lines[7:8])
    assert ops.gaps() == [
        ("lost", "05 09:00:50", "05 09:01:10", 2),
        ("lost", "05 09:01:20", "05 09:02:00", 4),
    ]
    ops.send(lines)
    assert ops.gaps() == []


def test_a_hole_over_midnight_is_one_gap_from_either_day(ops):
    lines = plays(12, "2026-10-05 23:59")
    ops.send(lines[:2], lines[10:])
    whole = [("lost", "05 23:59:20", "06 00:00:40", 8)]
    assert ops.gaps() == ops.gaps("2026-10-06") == ops.gaps("2026-10-05", "2026-10-06") == whole
    assert ops.gaps("2026-10-07") == []


def test_a_hole_starts_at_the_end_of_the_line_before_it_and_not_of_a_longer_one(ops):
    first, second, _, fourth = plays(4)
    ops.send([first.but(duration=25_000), second, fourth])
    assert ops.gaps() == [("lost", "05 09:00:20", "05 09:00:30", 1)]


def test_a_heartbeat_in_the_middle_of_a_long_airing_is_no_gap(ops):
    first, _, long, last = plays(4, "2026-10-05 23:50", duration=420_000)
    ops.send([first, event("heartbeat", 2, "2026-10-06 00:05"), long.but(start=first.start + 420_000), last])
    assert ops.gaps("2026-10-05", "2026-10-06") == []


def test_a_boots_missing_first_lines(ops):
    lines = plays(10)
    ops.send(
        [event("boot", 1, "2026-10-05 08:50", boot=7), event("shutdown", 2, "2026-10-05 08:55", boot=7)],
        lines[4:],
    )
    assert ops.gaps() == [("lost_start", "05 08:55:00", "05 09:00:40", 4)]
    ops.send(lines[:4])
    assert ops.gaps() == []


def test_a_replacement_that_reuses_the_boot_number_hides_no_hole_of_either_player(ops):
    old, new = plays(10), plays(10, "2026-10-05 09:05")
    ops.send(old[:3] + old[6:])
    ops.send(new[3:5])  # By their seq alone, these would fill the old hole.
    assert [(kind, lines) for kind, *_, lines in ops.gaps()] == [
        ("lost", 3),
        ("power_cut", None),
        ("lost_start", 3),
    ]
    ops.send(new[:3] + new[5:7] + new[9:])
    assert ops.gaps() == [
        ("lost", "05 09:00:30", "05 09:01:00", 3),
        ("power_cut", "05 09:01:40", "05 09:05:00", None),
        ("lost", "05 09:06:10", "05 09:06:30", 2),
    ]


def test_a_hole_in_a_boot_of_months_with_another_boot_in_between(ops):
    ops.send(plays(3, "2026-03-02 09:00"))
    ops.send(plays(3, "2026-06-01 09:00", boot=2))
    ops.send(plays(3, first_seq=1004))
    assert ops.gaps(kinds=["lost", "lost_start"]) == [("lost", "02 09:00:30", "05 09:00:00", 1000)]


def test_a_morning_of_a_power_cut_an_empty_loop_and_an_early_shutdown(ops):
    ops.catalog(screens=OFFICE)
    beats = [event("heartbeat", 7 + n, f"2026-10-05 10:{5 * n:02}", boot=2) for n in range(6)]
    ops.send(
        plays(6, "2026-10-05 08:00", duration=600_000),
        [*plays(6, "2026-10-05 09:20", duration=400_000, boot=2), *beats],
        [
            *plays(1, "2026-10-05 10:30", 13, 600_000, boot=2),
            event("shutdown", 14, "2026-10-05 10:40", boot=2),
        ],
    )
    morning = [
        ("power_cut", "05 09:00:00", "05 09:20:00", None),
        ("dark", "05 10:00:00", "05 10:30:00", None),
    ]
    # It may be playing again with no link, until its next boot shows otherwise.
    assert ops.gaps() == [*morning, ("silent", "05 10:40:00", "05 12:00:00", None)]
    ops.send(plays(4, "2026-10-06 08:00:05", duration=3_600_000, boot=3))
    assert ops.gaps("2026-10-05", "2026-10-06") == [*morning, ("dark", "05 10:40:00", "05 12:00:00", None)]


def test_a_screen_offline_for_hours_is_silent_once_its_lines_are_due_and_until_they_come(ops, clock):
    ops.catalog(screens="screen_id,active_from\nLIFT-1,2026-10-05\n")
    lines = plays(27, "2026-10-05 00:00", duration=3_600_000)
    clock("2026-10-05 21:20")
    ops.send(lines[:21])
    assert ops.gaps("2026-10-04", "2026-10-06") == []
    clock("2026-10-06 03:00")
    ops.idle()
    assert ops.gaps("2026-10-04", "2026-10-06") == [("silent", "05 21:00:00", "06 02:30:00", None)]
    ops.send(lines[21:])
    assert ops.gaps("2026-10-04", "2026-10-06") == []


def test_a_screen_that_never_reports_is_silent_in_its_own_opening_hours(ops):
    ops.catalog(screens="screen_id,timezone,opens,closes\nBAR-1,America/Manaus,20:00,01:00\n")
    ops.idle()
    assert ops.gaps("2026-10-05", "2026-10-06") == [
        ("silent", "05 00:00:00", "05 02:00:00", None),
        ("silent", "05 21:00:00", "06 02:00:00", None),
        ("silent", "06 21:00:00", "07 00:00:00", None),
    ]
    assert ops.gaps("2025-12-30") == ops.gaps("2099-01-01") == []


def test_set_aside_lines_are_held_and_not_lost_however_late_they_come(ops):
    lines = plays(10)
    ops.send(lines[:2] + lines[8:], plays(2, "2026-10-09 09:00", 11))
    ops.send([line.but(start=5000) for line in lines[3:5]])
    times = ("05 09:00:20", "05 09:01:20")
    assert sorted(ops.gaps()) == [("held", *times, 2), ("lost", *times, 1), ("lost", *times, 3)]
    ops.send(lines)
    assert ops.gaps() == []


def test_a_boot_that_never_knew_the_time_is_held_between_the_boots_sent_around_it(ops):
    ops.catalog(screens=OFFICE)
    now, undated = now_ms(), plays(5, "2026-02-01 00:00", boot=2)
    ops.send(
        an_upload(
            [*plays(1, "2026-10-05 08:00", 1, 3_600_000), event("shutdown", 2, "2026-10-05 09:00")],
            received=now - 9,
        ),
        an_upload(undated, received=now - 8, headers={UNVERIFIED_HEADER: "1"}),
        an_upload(plays(2, "2026-10-05 10:00", 1, 3_600_000, boot=3), received=now - 7),
    )
    assert ops.set_aside() == ["unverified_clock"] * 5
    assert ops.gaps() == [("held", "05 09:00:00", "05 10:00:00", 5)]
    assert ops.gaps("2026-10-06") == [("silent", "06 08:00:00", "06 12:00:00", None)]


def test_a_live_screen_whose_lines_are_all_set_aside_is_not_silent(ops, clock):
    ops.catalog(screens=OFFICE)
    lines = plays(16, "2026-10-05 08:00", duration=900_000)
    clock("2026-10-05 11:10")
    broken = [line.but(type="spot") for line in lines[4:12]]
    ops.send(
        an_upload(lines[:4], received=at("2026-10-05 09:00")),
        an_upload(broken, received=at("2026-10-05 11:00")),
    )
    assert ops.gaps() == [("held", "05 09:00:00", "05 11:00:00", 8)]


def test_a_duplicate_under_a_new_seq_leaves_no_hole(ops):
    lines = [line.but(uuid=f"00000000-0000-4000-8000-{line.seq:012}") for line in plays(6)]
    ops.send(lines[:3])
    ops.send([lines[0].but(seq=4), *lines[4:]])
    assert (ops.books()["duplicates"], ops.gaps()) == (1, [])


def test_other_systems_logs_cover_time_but_their_seq_mean_nothing(ops, tmp_path):
    ops.catalog(screens=OFFICE)
    rows = [
        f"{boot};{seq};SODA;soda-a;1;2026-10-05 {hour:02}:00:00;2026-10-05 {hour + 1:02}:00:00;LIFT-1\n"
        for boot, seq, hour in ((1, 70, 8), (1, 95, 9), (9, 5, 11))
    ]
    (tmp_path / "old.log").write_text("".join(rows))
    ops.run("import", "--source", "legacy", tmp_path / "old.log")
    assert ops.gaps() == [("silent", "05 10:00:00", "05 11:00:00", None)]
