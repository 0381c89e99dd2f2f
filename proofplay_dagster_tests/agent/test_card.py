import errno
import gzip
import os
from collections import Counter
from random import Random
from uuid import UUID

import pytest

from player_agent import protocol
from player_agent.folder import DiskFolder, publish
from player_agent.pieces import PieceName
from player_agent.spool import read_spool
from proofplay_dagster_tests.agent.bench import DAY, HOUR, MINUTE, START, Bench


def offline(wall_ms=None, **options):
    bench = Bench(wall_ms, **options)
    bench.link.is_down = True
    return bench


def pieces(bench):
    return sorted(filter(None, map(PieceName.parse, bench.card.names())))


def test_a_day_takes_at_most_400_writes_even_on_a_bad_link():
    bench = Bench(0)
    bench.link.lost_answers = bench.link.lost_requests = 0.3
    bench.play(DAY, MINUTE)
    assert 288 < bench.card.writes <= 400
    bench.assert_all_billed_on_time()


def test_file_and_folder_are_synced_around_the_rename(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, [*DiskFolder(tmp_path).names()]))
    )
    publish(DiskFolder(tmp_path), "piece", b"lines")
    assert synced == [
        ((tmp_path / "piece").stat().st_ino, ["unfinished"]),
        (tmp_path.stat().st_ino, ["piece"]),
    ]


def test_power_cut_costs_at_most_five_minutes_and_leaves_a_boot_with_no_shutdown():
    bench = Bench()
    bench.play(HOUR + 4 * MINUTE)
    cut_ms = bench.machine.true_ms
    bench.reboot()
    bench.agent.shut_down()
    assert bench.agent.upload()
    lost = [start for key, start in bench.truth.items() if key not in bench.server.accepted]
    assert cut_ms - 5 * MINUTE - 10_000 <= min(lost)
    assert [kind for kind in bench.server.types() if kind in ("boot", "shutdown")] == [
        "boot",
        "boot",
        "shutdown",
    ]


def test_journal_that_outlives_its_flush_is_not_written_again_with_other_times():
    bench = offline(0)
    bench.play(MINUTE)
    journals = dict(bench.machine.ram.files)
    bench.agent.flush()
    bench.machine.ram.files.update(journals)  # The crash came before they were removed.
    bench.machine.set_clock()
    bench.restart()
    bench.assert_all_billed_on_time()
    assert sum(gzip.decompress(upload.body).count(b";play;") for upload in bench.server.uploads) == 6


def test_idle_screen_sends_a_heartbeat_every_five_minutes():
    bench = Bench()
    bench.wait(HOUR)
    bench.drain()
    assert Counter(bench.server.types()) == {"boot": 1, "heartbeat": 12}


@pytest.mark.parametrize("trouble", ["is_full", "is_read_only"])
def test_bad_card_keeps_recording_and_uploading_even_across_a_crash(trouble):
    bench = offline(0)
    bench.play(HOUR)
    setattr(bench.card, trouble, True)
    bench.play(HOUR)
    bench.restart()
    bench.play(HOUR)
    assert bench.agent.status()["card_error"]
    bench.assert_all_billed_on_time()

    sent = len(bench.server.uploads)
    setattr(bench.card, trouble, False)
    bench.restart()
    bench.drain()
    assert len(bench.server.uploads) == sent + 1  # The new boot's line, and nothing again.
    assert pieces(bench) == []


def test_lines_kept_in_ram_go_to_the_card_once_it_has_room():
    bench = offline()
    bench.card.is_full = True
    bench.play(HOUR)
    bench.card.is_full = False
    bench.agent.flush()
    bench.reboot()
    bench.assert_all_billed_on_time()


def test_agent_uploads_with_neither_card_nor_ram_storage():
    def refuse(name, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    bench = offline()
    bench.card.is_read_only = True
    bench.machine.ram.write = bench.machine.ram.append = refuse
    bench.play(HOUR)
    bench.assert_all_billed_on_time()


DAMAGE = {
    "flipped digit": (lambda data: data.replace(b";17912", b";17913", 1), 1),
    "cut short": (lambda data: data[: len(data) // 2], 16),
    "first sector zeroed": (lambda data: bytes(512) + data[512:], 5),
    "emptied": (lambda data: b"", 30),
    "noise": (lambda data: Random(0).randbytes(len(data)), 30),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damaged_file_gives_up_its_whole_lines_and_holds_up_nothing(kind):
    damage, most_lost = DAMAGE[kind]
    bench = offline(0 if kind == "first sector zeroed" else None)
    bench.play(HOUR)
    name = pieces(bench)[5].name
    bench.card.damage(name, damage(bench.card.read(name)))
    bench.drain()
    bench.drain()

    lost = bench.truth.keys() - bench.server.accepted.keys()
    assert 0 < len(lost) <= most_lost
    assert all(bench.server.accepted[key].start == bench.truth[key] for key in bench.truth.keys() - lost)
    assert bench.agent.status()["dropped_lines"] == len(lost)
    assert "dropped" in bench.server.types()
    assert pieces(bench) == []


def test_file_that_cannot_be_read_is_passed_over_and_kept_for_the_next_start():
    bench = offline()
    bench.play(HOUR)
    bad, read = pieces(bench)[3], bench.card.read

    def read_but_for_one(name):
        if name == bad.name:
            raise OSError(errno.EIO, "Input/output error")
        return read(name)

    bench.card.read = read_but_for_one
    bench.drain()
    assert pieces(bench) == [bad]
    bench.card.read = read
    bench.restart()
    bench.assert_all_billed_on_time()


def test_thirty_days_of_backlog_arrive_whole_and_in_order():
    bench = offline()
    bench.play(30 * DAY, 5 * MINUTE)
    bench.assert_all_billed_on_time()
    assert [seq for _, seq in bench.server.accepted] == list(range(1, len(bench.server.accepted) + 1))


def test_lines_dropped_at_the_limit_leave_a_hole_before_a_line_of_every_boot():
    bench = offline(max_pieces=10)
    last_seqs = {}
    for _ in range(3):
        bench.play(HOUR)
        bench.agent.shut_down()
        last_seqs[bench.agent.run.boot] = bench.agent.recorder._recording.first_seq - 1
        bench.reboot()
    bench.drain()
    assert set(last_seqs.items()) <= bench.server.accepted.keys()
    assert all((boot, 2) not in bench.server.accepted for boot in last_seqs)
    assert "dropped" in bench.server.types()


def test_cloned_cards_never_share_a_boot_or_a_uuid():
    lines = []
    for seed in range(20):
        bench = Bench(seed=seed)
        bench.play(MINUTE)
        bench.drain()
        lines += bench.server.accepted.values()
    assert len({line[:2] for line in lines}) == len({line.uuid for line in lines}) == len(lines)
    assert {UUID(line.uuid).version for line in lines} == {8}


def test_dead_players_spool_reads_as_the_agent_would_have_sent_it(tmp_path):
    bench = offline(0)
    bench.play(HOUR)
    bench.reboot(START - 83 * DAY)
    bench.play(HOUR)
    bench.machine.set_clock()
    bench.play(HOUR)
    bench.agent.flush()
    files = {name: bench.card.read(name) for name in bench.card.names()}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)

    uploads = list(read_spool(tmp_path))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files
    assert {upload.screen_id for upload in uploads} == {"LIFT-1"}
    assert [protocol.UNVERIFIED_HEADER in upload.headers for upload in uploads[:2]] == [True, False]
    for upload in uploads:
        bench.server.take(upload.body, upload.headers)
    assert sum(bench.truth.get(key) == line.start for key, line in bench.server.accepted.items()) == 720

    bench.reboot()
    bench.drain()
    assert {len(copies) for copies in bench.server.sent.values()} == {1}
