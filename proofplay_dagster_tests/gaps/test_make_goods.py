"""Compensating an order: once for a screen's time, and never as a charge."""

import io
from datetime import date

import pytest
from pypdf import PdfReader

from proofplay_dagster.billing import closing
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps.make_goods import granting, shortfall
from proofplay_dagster_tests.gaps.conftest import ORDERS
from proofplay_dagster_tests.network import an_upload, plays
from proofplay_verify.months import Month

DAY = plays(240, "2026-10-05 08:00", duration=60_000)
FAR_BEHIND = ORDERS + "SODA,Aurora,2026-10-04,2026-10-05,per_play,0.50,5000,60\n"
GRANT = ("SODA", "--reason", "The lift's card failed", "--yes")


@pytest.fixture
def ops(live):
    """SODA has bought a screen's whole day, and an hour of its lines is lost."""
    ops = live
    ops.catalog(
        screens="screen_id,opens,closes\nLIFT-1,08:00,12:00\n",
        orders=ORDERS + "SODA,Aurora,2026-10-05,2026-10-05,per_play,0.50,240,60\n",
    )
    ops.send(DAY[:60] + DAY[120:200])
    return ops


def bill(ops, month="2026-10"):
    rows = ops.json("invoice", "preview", month)
    return {row["order_id"]: (row["total"], row["credits"], row["payable"]) for row in rows}


def test_a_credit_is_granted_only_after_showing_that_the_missing_plays_were_not_charged(ops):
    gaps = ops.json("make-good", "shortfall", "SODA")
    assert [(gap["kind"], gap["estimated_units"]) for gap in gaps] == [("lost", 60), ("silent", 40)]
    asked = ops.run("make-good", "credit", *GRANT[:-1], exit_code=1).stderr
    assert asked.index("were not charged: SODA is billed 70.00 for 140") < asked.index("Credit 50.00")
    assert "Some of it is in `silent` or `held` gaps" in asked
    assert bill(ops) == {"SODA": ("70.00", "0.00", "70.00")}

    assert ops.json("make-good", "credit", *GRANT, "--kind", "lost")["amount"] == "30.00"
    assert bill(ops) == {"SODA": ("70.00", "30.00", "40.00")}
    closing.close(ops.warehouse, Month.parse("2026-10"), sync=lambda _: None)
    for shown in (ops.run("invoice", "show", "2026-10", "SODA"), ops.run("report", "proof", "SODA")):
        assert "Make-good 1, for about 60 plays in gaps: The lift's card failed" in shown.output
    assert ops.json("make-good", "credit", *GRANT)["month"] == "2026-11"
    assert "have been made good already" in ops.run("make-good", "credit", *GRANT, exit_code=1).stderr


def test_a_gap_that_splits_or_changes_its_kind_is_not_made_good_again_and_late_lines_are_told(ops):
    ops.catalog(date(2026, 10, 5), orders=FAR_BEHIND)
    assert ops.json("make-good", "credit", *GRANT)["units"] == 100
    ops.send(DAY[80:105], DAY[-1:])
    assert [kind for kind, *_ in ops.gaps()] == ["lost"] * 3
    assert "None of the chosen gaps" in ops.run("make-good", "credit", *GRANT, exit_code=1).stderr

    assert ops.json("make-good", "list")[0]["filled_seconds"] == 26 * 60
    for command in (("make-good", "list"), ("report", "proof", "SODA"), ("invoice", "preview", "2026-10")):
        assert "Late lines have since filled 26.0% of the gaps of make-good 1" in ops.run(*command).stderr
    assert bill(ops) == {"SODA": ("83.00", "50.00", "33.00")}
    pdf = PdfReader(
        io.BytesIO(ops.run("report", "proof", "SODA", "--format", "pdf", "--language", "en").stdout_bytes)
    )
    page = " ".join(pdf.pages[0].extract_text().split())
    assert "a credit of R$50.00 on the invoice for October 2026" in page and "filled 26.00%" in page

    (listed,) = ops.json("make-good", "list")
    ops.run("invoice", "withdraw", listed["credit_number"], "--reason", "The lines came")
    assert ops.json("make-good", "credit", *GRANT)["units"] == 74
    assert bill(ops) == {"SODA": ("83.00", "37.00", "46.00")}


def test_a_make_good_that_late_lines_filled_does_not_use_up_the_shortfall(ops):
    ops.run("invoice", "credit", "2026-10", "SODA", "1.00", "--reason", "Goodwill")
    granted = ops.json("make-good", "credit", *GRANT, "--kind", "lost")
    assert (granted["number"], granted["credit_number"], granted["units"]) == (1, 2, 60)
    ops.send(DAY[60:120])
    assert ops.json("make-good", "credit", *GRANT)["units"] == 40  # The silence at the day's end.


def test_a_gap_that_grows_is_made_good_only_for_its_new_time(ops, clock):
    ops.catalog(date(2026, 10, 5), orders=FAR_BEHIND)
    granted = []
    for time in ("12:00", "12:20"):
        clock(f"2026-10-05 {time}")
        ops.idle()
        granted.append(ops.json("make-good", "credit", *GRANT, "--kind", "silent")["units"])
    assert granted == [10, 20]


def test_free_airtime_is_an_order_that_is_never_billed(ops):
    flight = ("--starts-on", "2026-10-20", "--ends-on", "2026-10-21")
    assert (
        "is past, and nothing has aired"
        in ops.run("make-good", "airtime", *GRANT, *flight, exit_code=1).stderr
    )
    ops.send(plays(100, "2026-10-20 08:00", duration=60_000, order="FREE", boot=2))
    refusal = ops.run(
        "make-good", "airtime", *GRANT, *flight, "--id", "FREE", "--book", "NOWHERE", exit_code=1
    )
    assert "NOWHERE" in refusal.stderr
    assert (
        ops.json("make-good", "airtime", *GRANT, *flight, "--id", "FREE", "--book", "LIFT-1")["units"] == 100
    )
    assert [row["airtime_order"] for row in ops.json("make-good", "list")] == ["FREE"]
    ops.carry_on()

    assert ops.json("report", "proof", "FREE")[0]["billable"] == 100
    assert bill(ops) == {"FREE": ("0.00", "0.00", "0.00"), "SODA": ("70.00", "0.00", "70.00")}
    assert "granted the free order FREE" in ops.run("report", "proof", "SODA").stderr
    ops.run("make-good", "credit", *GRANT, exit_code=1)


def test_refusals_grant_nothing(ops, clock):
    for arguments, message in [
        (("NOPE", *GRANT[1:]), "no order 'NOPE'"),
        ((*GRANT, "--amount", "50.01"), "at most their value, 50.00"),
        ((*GRANT, "--from", "2026-10-06"), "None of the chosen gaps"),
        (("SODA", "--reason", " ", "--yes"), "Give a reason"),
    ]:
        assert message in ops.run("make-good", "credit", *arguments, exit_code=1).stderr

    shown = shortfall.assess(ops.warehouse, "SODA", kinds=["lost"])  # Two people have it on their screens.
    granting.credit(ops.warehouse, shown, "First")
    with pytest.raises(ProofplayError, match="have changed since"):
        granting.credit(ops.warehouse, shown, "Second")
    clock("2026-10-05 11:00")
    ops.idle()
    clock("2026-10-06 09:00")  # The import has stood still since.
    with pytest.raises(ProofplayError, match="Run `proofplay sync` first"):
        granting.credit(ops.warehouse, shortfall.assess(ops.warehouse, "SODA"), "Third")
    assert bill(ops) == {"SODA": ("70.00", "30.00", "40.00")}


def test_lines_that_wait_in_the_broker_are_not_made_good(ops):
    ops.publish(an_upload(DAY[60:120]))
    assert (
        "None of the chosen gaps"
        in ops.run("make-good", "credit", *GRANT, "--kind", "lost", exit_code=1).stderr
    )
