"""Alerts by kind to a real SMTP server, and to loopback stand-ins for a webhook and for Slack."""

import io
import json
import logging
import re
import socket
from pathlib import Path

import pytest
from apprise.plugins.slack import NotifySlack
from click.testing import CliRunner

from proofplay_dagster.cli.main import main
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.logs import Censor
from proofplay_dagster.operations.alerts import kinds, routes
from proofplay_dagster.operations.alerts.outbox import Alert, Outbox
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.operations.alerts.test_delivery import LOW, after_a_restart

AWKWARD = "<b>Café</b> <!channel> & Co"


@pytest.fixture
def log(monkeypatch):
    """What a service would log. `caplog` also listens to loggers that are cut off from the root."""
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(text := io.StringIO())])
    return text


def test_each_route_gets_its_kinds_as_text_and_one_that_hangs_or_refuses_holds_up_no_other(
    tmp_path, use_settings, mailbox, webhook, log
):
    mailbox.refused = {"away@example.com"}
    with socket.create_server(("127.0.0.1", 0)) as mute:
        entries = (
            f"json://127.0.0.1:{mute.getsockname()[1]}/s3cret?rto=600",
            "screens,order_behind=away@example.com,Ops@example.com",
            f"low_disk={mailbox.url}&to=it@example.com",
            f"system={webhook.url.replace('http', 'json')}",
        )
        home = use_settings(Settings(tmp_path, mail_url=mailbox.url, alert_routes="\n".join(entries)))
        box = Outbox(home)
        box.update(
            "watch", [LOW, Alert("screen_dark", "LIFT-1", f"LIFT-1 ({AWKWARD}\r\nBcc: x@example.com)")]
        )
        hanging, *others = box.deliver()
        for thread in others:
            thread.join()
        assert hanging.is_alive()
    hanging.join()

    mail = mailbox.collect()
    assert {address: message["Subject"] for address, message in mail.items()} == {
        "ops@example.com": "Proofplay firing: screen_dark",
        "it@example.com": "Proofplay firing: low_disk the home",
    }
    assert mail["ops@example.com"].get_content_type() == "text/plain"
    assert f"- LIFT-1 ({AWKWARD} Bcc: x@example.com)" in mail["ops@example.com"].get_content()
    assert [message["title"] for message in webhook.messages] == ["Proofplay firing: low_disk the home"]
    assert "route 2 (away@example.com) took no alert" in log.getvalue()
    assert "s3cret" not in log.getvalue() + (tmp_path / "alerts.json").read_text() + repr(home)
    assert "s3cret" not in Censor(home.settings)(f"No answer from {entries[0]}")

    mailbox.refused = set()
    after_a_restart(home)
    assert list(mailbox.collect()) == ["away@example.com"]


def test_the_test_command_says_which_routes_work(tmp_path, use_settings, mailbox, webhook):
    def run(*arguments, exit_code):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == exit_code and "s3cret" not in result.output
        return result

    use_settings(Settings(tmp_path))
    assert "only to the log" in run("alert", "test", exit_code=1).output
    assert "PROOFPLAY_MAIL_URL" in run("mail", "test", "ana@example.com", exit_code=1).output

    entries = f"orders=sales@example.com system={webhook.url.replace('http', 'json')}"
    use_settings(
        Settings(tmp_path, mail_url=mailbox.url, alert_webhook_url=webhook.url, alert_routes=entries)
    )
    run("alert", "test", "--kind", "order_behind", exit_code=0)
    run("mail", "test", "ana@example.com", exit_code=0)
    assert list(mailbox.collect()) == ["sales@example.com", "ana@example.com"]
    assert webhook.heard() == [("test", "firing")]
    webhook.status = 404
    rows = json.loads(run("alert", "test", "--format", "json", exit_code=1).stdout)
    assert [(row["delivered"], "404" in row["reason"]) for row in rows] == [
        (False, True),
        (True, False),
        (False, True),
    ]


def test_users_text_is_no_markup_for_slack(tmp_path, webhook, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", webhook.url)
    settings = Settings(tmp_path, alert_routes="https://hooks.slack.com/services/T0000/B0000/s3cret")
    [route] = routes.load(settings)
    route.send(routes.new_message(settings, "low_disk", AWKWARD, "firing", AWKWARD))
    posted = json.dumps(webhook.messages)
    assert "&lt;!channel&gt;" in posted and "<!channel" not in posted


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ("a@example.com screen=b@example.com", "route 2: 'screen' is not a kind"),
        ("nosuch://s3cret/s3cret", "route 1: Apprise cannot use"),
        ("s3cret", "route 1: It must be a URL or e-mail addresses"),
    ],
)
def test_a_route_that_cannot_be_used_is_refused_by_its_place(tmp_path, entries, cause, log):
    with pytest.raises(ProofplayError, match=cause) as refusal:
        routes.load(
            Settings(tmp_path, mail_url="mailto://127.0.0.1?from=a@example.com", alert_routes=entries)
        )
    assert "s3cret" not in str(refusal.value) + log.getvalue()


def test_every_documented_kind_can_be_routed():
    page = (Path(__file__).parents[3] / "docs/operations/alerts.md").read_text()
    assert set(re.findall(r"(?m)^\| `([a-z_]+)` \|", page)) == kinds.KINDS
