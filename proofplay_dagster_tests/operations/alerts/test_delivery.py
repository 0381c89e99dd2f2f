"""An alert is told once when it starts and once when it clears, whatever else is down."""

import json
import threading
from dataclasses import replace

import pytest

from proofplay_dagster.home import Home
from proofplay_dagster.operations.alerts import rounds
from proofplay_dagster.operations.alerts.outbox import Alert, Outbox
from proofplay_dagster.operations.alerts.rounds import CannotTell, Rounds, Watch
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.local.waiting import eventually

LOW = Alert("low_disk", "the home", "9% is free.")


@pytest.fixture
def home(tmp_path, webhook):
    return Home.open(Settings(home=tmp_path / "home", alert_webhook_url=webhook.url))


def deliver(box):
    for thread in box.deliver():
        thread.join()


def after_a_restart(home, *alerts):
    box = Outbox(home)
    box.update("disk", alerts)
    deliver(box)


def test_an_alert_is_sent_when_it_starts_and_when_it_clears_and_not_in_between(home, webhook):
    loss = Alert("uploads_expired", "batch 7", "Gone.", clears=False)
    for alerts in ([LOW], [replace(LOW, text="8% is free."), loss], [loss], [], [LOW]):
        after_a_restart(home, *alerts)
    assert [(message["state"], message["text"]) for message in webhook.messages] == [
        ("firing", "9% is free."),
        ("firing", "Gone."),
        ("cleared", "Cleared: 9% is free."),
        ("firing", "9% is free."),
    ]
    assert len({message["id"] for message in webhook.messages}) == 4


@pytest.mark.parametrize("status", [None, 307, 404, 500])
def test_messages_wait_in_order_for_a_webhook_that_is_down_and_its_url_is_not_logged(
    home, webhook, caplog, status
):
    webhook.status = status
    after_a_restart(home, LOW)
    after_a_restart(home)
    webhook.status = 200
    after_a_restart(home)
    assert webhook.heard() == [("low_disk", "firing"), ("low_disk", "cleared")]
    assert "9% is free" in caplog.text and "took no alert" in caplog.text
    assert "s3cret" not in caplog.text + (home.path / "alerts.json").read_text() + repr(home)


def test_with_no_webhook_an_alert_is_logged_and_not_kept_for_one(home, webhook, caplog):
    after_a_restart(Home(replace(home.settings, alert_webhook_url=None)), LOW)
    after_a_restart(home, LOW)
    assert (caplog.messages, webhook.messages) == (["low_disk: 9% is free."], [])


def test_a_message_that_the_first_release_left_unsent_is_delivered(home, webhook):
    left = {"id": "1", "kind": "low_disk", "subject": "the home", "state": "firing", "at": "", "text": "Low."}
    standing = {"disk": [{"kind": "low_disk", "subject": "the home", "text": "Low.", "clears": True}]}
    (home.path / "alerts.json").write_text(json.dumps({"standing": standing, "unsent": [left]}))
    after_a_restart(home, LOW)
    assert webhook.messages == [left]


def test_a_whole_network_going_silent_is_one_short_message(home, webhook):
    silent = [Alert("screen_silent", f"S{number}", f"S{number} is silent.") for number in range(15_000)]
    after_a_restart(home, *silent, Alert("screen_silent", "NEARLY", "", starts=False))
    after_a_restart(home, replace(silent[0], starts=False), silent[1])
    started, cleared = webhook.messages
    assert started["text"].splitlines() == [
        "Screens that have gone silent, the most money first: 15,000.",
        *(f"- S{number} is silent." for number in range(10)),
        "- and 14,990 more",
    ]
    assert cleared["state"] == "cleared" and cleared["subjects"] == started["subjects"][2:]


def test_a_full_disk_neither_stops_an_alert_nor_repeats_it(home, webhook, monkeypatch):
    def refuse(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("proofplay_dagster.state.embedded.write_durably", refuse)
    box = Outbox(home)
    for _ in range(3):
        box.update("disk", [LOW])
        deliver(box)
    assert webhook.heard() == [("low_disk", "firing")]


def test_a_watch_that_hangs_fails_or_cannot_tell_stops_no_other_and_clears_nothing(
    home, webhook, monkeypatch
):
    monkeypatch.setattr(rounds, "OVERDUE_SECONDS", 0.5)
    release = threading.Event()

    def hangs():
        release.wait()
        return []

    def fails():
        raise ValueError("http://user:s3cret@host")

    def cannot_tell():
        raise CannotTell

    box = Outbox(home)
    box.update("cannot_tell", [Alert("import_stalled", "", "Stalled.")])
    watches = [Watch(look.__name__, look, 0) for look in (hangs, fails, cannot_tell)]
    going = Rounds([*watches, Watch("disk", lambda: [LOW])], box)
    eventually(lambda: going.tick() or len(webhook.messages) == 4)
    release.set()
    eventually(lambda: going.tick() or len(webhook.messages) == 5)
    assert sorted((each["kind"], each["subject"], each["state"]) for each in webhook.messages) == [
        ("cannot_check", "fails", "firing"),
        ("cannot_check", "hangs", "cleared"),
        ("cannot_check", "hangs", "firing"),
        ("import_stalled", "", "firing"),
        ("low_disk", "the home", "firing"),
    ]
    assert "s3cret" not in str(webhook.messages)
