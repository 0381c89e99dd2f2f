"""What docs/players/protocol.md asks of every client, of the agent and of the web client alike."""

from contextlib import ExitStack, closing
from itertools import count

import pytest

from proofplay_dagster.gaps import mapping
from proofplay_dagster.operations.recovery import reprocessing
from proofplay_dagster.operations.recovery.set_aside import Choice
from proofplay_dagster_tests.agent.bench import DAY, HOUR
from proofplay_dagster_tests.local.waiting import eventually
from proofplay_dagster_tests.players.clients import LinuxPlayer, Refused


@pytest.fixture(params=["agent", "web"])
def new_player(request, site, tmp_path, monkeypatch):
    if request.param == "web":
        yield request.getfixturevalue("new_page")
        return
    numbers = count()
    with ExitStack() as players:
        yield lambda clock_error_ms=0: players.enter_context(
            closing(LinuxPlayer(site, tmp_path / f"card-{next(numbers)}", clock_error_ms, monkeypatch))
        )


def test_six_hours_of_backlog_survive_every_wrong_answer_and_count_once(site, new_player):
    player = new_player()
    player.enrol(site.code())
    player.start()
    assert player.flush()
    site.is_offline = True
    player.record(2160)
    assert not player.flush()
    player.start()

    for status in (200, 204, 307, 400, 401, 404, 500, 503):
        site.intercept = lambda _, status=status: (status, {"Location": "/healthz"})
        site.is_offline = False
        assert not player.flush()
    site.intercept = lambda _: (429, {"Retry-After": "1800"})
    assert not player.flush()
    site.intercept, attempts = lambda _: None, site.attempts
    assert not player.flush()
    assert site.attempts == attempts

    site.loses_answers = True
    player.start()
    assert not player.flush()
    lost = site.uploads[-1]
    site.intercept = lambda lines: len(lines) > 200 and (413, {})
    site.loses_answers = False
    assert player.flush()

    sent = list(dict.fromkeys(line for upload in site.uploads for line in upload))
    assert len({(line.boot, line.seq) for line in sent}) == len(sent)  # No copy differed from its first.
    assert all(len({line.boot for line in upload}) == 1 for upload in site.uploads)
    assert [line.start for line in sent if line.order] == sorted(line.start for line in sent if line.order)
    assert len({line.boot for line in sent}) == 3
    assert site.bill() == {"billable": 2160}
    assert site.network.books()["duplicates"] >= len(lost)
    assert site.network.set_aside() == []
    site.uploads.clear()
    assert player.flush()
    assert not any(line.order for upload in site.uploads for line in upload)


def test_a_wrong_clock_is_corrected_and_a_replaced_player_keeps_only_its_backlog(site, new_player):
    old = new_player(clock_error_ms=-83 * DAY)
    old.enrol(site.code())
    site.is_offline = True
    old.start()
    before = site.now_ms()
    old.record(30, ago_ms=HOUR)
    site.is_offline = False

    new, code = new_player(clock_error_ms=-83 * DAY), site.code()
    site.loses_answers = True
    with pytest.raises(Refused, match="did not answer"):
        new.enrol(code)
    site.loses_answers = False
    assert new.enrol(code.lower().replace("-", " ")) == "LIFT-1"
    with pytest.raises(Refused, match="has been used"):
        new_player(clock_error_ms=-83 * DAY).enrol(code)
    enrolled = site.now_ms()
    new.start()
    new.record(5, ago_ms=HOUR // 2)
    assert new.flush()
    eventually(lambda: site.now_ms() > enrolled + 4000)
    old.record(1)
    assert old.flush()

    assert (old.is_replaced(), new.is_replaced()) == (True, False)
    assert site.bill() == {"billable": 35}
    assert before - 60_000 < site.starts()[29] + HOUR < enrolled + 60_000
    assert set(site.network.set_aside()) == {"replaced_player"}
    warehouse = site.network.warehouse
    with site.network.reader() as reader:
        mapping.refresh(warehouse, reader)
    assert warehouse.value("SELECT count() FROM gap_map WHERE kind IN ('held', 'lost')") == 0
    contacts = "SELECT mapContains(headers, 'Proofplay-Replaced') AS is_replaced FROM screen_contacts FINAL"
    assert warehouse.rows(contacts) == [{"is_replaced": False}]

    # The code had gone into the wrong player.
    site.network.run("enrol", "undo", "LIFT-1")
    reprocessing.apply(
        warehouse, reprocessing.plan(warehouse, Choice("replaced_player"), reprocessing.Fix(), "ana")
    )
    new.record(1)
    old.record(1, ago_ms=HOUR // 4)
    assert new.flush() and old.flush()
    assert (old.is_replaced(), new.is_replaced()) == (False, True)
    assert site.bill() == {"billable": 37}
