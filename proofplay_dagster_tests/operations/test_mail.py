"""The morning check and the weekly proofs, from Dagster's jobs to a real SMTP server."""

import io
from dataclasses import replace

import dagster as dg
import pytest
from pypdf import PdfReader

from proofplay_dagster import days
from proofplay_dagster.definitions import defs
from proofplay_dagster.defs import mail
from proofplay_dagster.defs.resources import Proofplay
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import mapping
from proofplay_dagster.operations import notifying
from proofplay_dagster.operations.mail import sending
from proofplay_dagster_tests.network import Network, an_upload, at, plays
from proofplay_dagster_tests.reports.stories import an_order, columns, load_catalog


@pytest.fixture
def mailer(network, mailbox, use_settings):
    # A recipient in the server's URL must not get a copy of everybody's mail.
    url = f"{mailbox.url}&to=stray@example.com&cc=stray@example.com"
    home = use_settings(replace(network.home.settings, mail_url=url))
    return Network(replace(network.warehouse, home=home))


def is_due(schedule):
    with dg.instance_for_test() as instance:
        repository, resources = defs.get_repository_def(), {"proofplay": Proofplay()}
        with dg.build_schedule_context(instance, resources=resources, repository_def=repository) as context:
            return bool(schedule.evaluate_tick(context).run_requests)


def run(schedule):
    """On an instance of its own, so that no history of Dagster's can help."""
    return defs.resolve_job_def(schedule.job_name).execute_in_process(raise_on_error=False).success


def test_each_agency_gets_its_own_orders_proof_once_a_week(mailer, mailbox, monkeypatch):
    def set_clock(time):
        monkeypatch.setattr(days, "now_ms", lambda: at(time))

    orders = [an_order("SODA"), an_order("BANK/Ç", advertiser="Banco"), an_order("IDLE")]
    load_catalog(mailer, screens=[{"screen_id": "LIFT-1"}], orders=orders)
    aired = [*plays(7), *plays(3, "2026-10-06 09:00", 8, order="BANK/Ç"), *plays(2, "2026-10-13 09:00", 11)]
    mailer.receive(an_upload(aired[:10], received=at("2026-10-06 10:00")))

    set_clock("2026-10-07 10:00")
    mailer.run("mail", "add", "--proof", "SODA", "--language", "en", "Ana@example.com", "ana@example.com")
    mailer.run("mail", "add", "--proof", "SODA", "gone@example.com")
    mailer.run("mail", "add", "--proof", "BANK/Ç", "bia@example.com")
    mailer.run("mail", "add", "--proof", "IDLE", "caio@example.com")
    mailer.run("mail", "stop", "--proof", "SODA", "gone@example.com")
    for *arguments, cause in (
        ("add", "--proof", "SODE", "x@example.com", "no order 'SODE'"),
        ("add", "--proof", "SODA", "x@example.com\nBcc: y@example.com", "not one e-mail address"),
        ("stop", "--morning-check", "ana@example.com", "does not get this"),
    ):
        assert cause in mailer.run("mail", *arguments, exit_code=1).stderr
    assert not is_due(mail.weekly_proof)

    set_clock("2026-10-14 08:30")
    with pytest.raises(ProofplayError, match="do not reach the end of 2026-10-11"):
        sending.send_due(mailer.warehouse, "weekly_proof")
    mailer.receive(an_upload(aired[10:], received=at("2026-10-13 10:00")))
    mailbox.refused = {"bia@example.com"}
    assert is_due(mail.weekly_proof) and not run(mail.weekly_proof)
    first = mailbox.collect()
    mailbox.refused = set()
    assert run(mail.weekly_proof)
    second = mailbox.collect()
    assert not is_due(mail.weekly_proof) and run(mail.weekly_proof) and not mailbox.collect()

    assert (list(first), list(second)) == (["ana@example.com"], ["bia@example.com"])
    assert first["ana@example.com"]["Subject"] == "Proof of play: SODA, 5 Oct 2026 to 11 Oct 2026"
    for message, name, advertiser, other in (
        (first["ana@example.com"], "proof-SODA-2026-10-11.pdf", "Aurora", "BANK"),
        (second["bia@example.com"], "proof-BANK_-2026-10-11.pdf", "Banco", "SODA"),
    ):
        [pdf] = message.iter_attachments()
        text = "".join(page.extract_text() for page in PdfReader(io.BytesIO(pdf.get_content())).pages)
        assert pdf.get_filename() == name and advertiser in text and other not in text
    assert columns(mailer.json("mail", "list"), "order_id", "done_through", "last_outcome") == [
        ("BANK/Ç", "2026-10-11", "sent"),
        ("IDLE", "2026-10-11", "no_airings"),
        ("SODA", "2026-10-11", "sent"),
    ]

    # A run that dies once the server has the mail does not send it again.
    set_clock("2026-10-19 08:30")
    mailer.receive(an_upload(aired[10:], received=at("2026-10-19 08:00")))
    send = notifying.Channel.send

    def send_and_die(channel, notice):
        send(channel, notice)
        raise KeyboardInterrupt

    with monkeypatch.context() as dying, pytest.raises(KeyboardInterrupt):
        dying.setattr(notifying.Channel, "send", send_and_die)
        sending.send_due(mailer.warehouse, "weekly_proof")
    sending.send_due(mailer.warehouse, "weekly_proof")
    assert [message["Subject"] for message in mailbox.collect().values()] == [
        "Proof of play: SODA, 12 Oct 2026 to 18 Oct 2026"
    ]


def test_the_morning_check_comes_once_a_day_and_says_when_its_data_is_stale(mailer, mailbox, monkeypatch):
    today = days.today(mailer.warehouse.zone)
    order = an_order(starts_on="2026-01-01", ends_on=today.replace(today.year + 1, 1, 1))
    load_catalog(mailer, screens=[{"screen_id": "DEAD", "venue": "Edifício <Itália>"}], orders=[order])
    mailer.run("mail", "add", "--morning-check", "ana@example.com")
    mailer.run("mail", "add", "--morning-check", "--language", "en", "bob@example.com")
    mailer.receive(an_upload(plays(1, order="")))
    with mailer.reader() as reader:
        mapping.refresh(mailer.warehouse, reader)

    assert is_due(mail.morning_check) and run(mail.morning_check)
    sent = mailbox.collect()
    assert "Telas sem sinal" in sent["ana@example.com"].get_content()
    fresh = sent["bob@example.com"]
    assert "up to date" not in fresh["Subject"]
    for part in ("- DEAD (Edifício <Itália>): since", "SODA, item 1 (Aurora)", "Not started.", ": none."):
        assert part in fresh.get_content()
    assert not is_due(mail.morning_check) and not sending.send_due(mailer.warehouse, "morning_check").states

    tomorrow_ms = days.now_ms() + days.DAY_MS
    monkeypatch.setattr(days, "now_ms", lambda: tomorrow_ms)
    mailer.publish(an_upload(plays(2)))
    sending.send_due(mailer.warehouse, "morning_check")
    stale = mailbox.collect()["bob@example.com"]
    assert stale["Subject"].endswith("the data is not up to date")
    assert stale.get_content().startswith("The importer is stopped") and ": none." not in stale.get_content()
