"""What only a page goes through: reloads, tabs, sleep, a full store, and real video."""

from proofplay_dagster.billing import closing
from proofplay_dagster.console import connection
from proofplay_dagster.console.api import calls
from proofplay_dagster_tests.agent.bench import DAY, HOUR, MINUTE
from proofplay_dagster_tests.api.conftest import serving
from proofplay_dagster_tests.local.waiting import eventually
from proofplay_dagster_tests.network import at
from proofplay_verify.months import Month

SHOW = """async ([file, trouble]) => {
  video.loop = trouble === "loop";
  video.src = file;
  const outcome = client.track(video, "SODA", file);
  video.addEventListener("playing", () => {
    if (trouble === "stall") video.pause();
    if (trouble === "skip") video.currentTime = 1.9;
    if (trouble === "next") video.src = "junk.webm";
  }, {once: true});
  await video.play().catch(() => {});
  return outcome;
}"""


def show(player, name, trouble=""):
    return player.page.evaluate(SHOW, [f"{name}.webm", trouble])


def enrolled(site, new_page, screen="LIFT-1", **options):
    player = new_page(**options)
    assert player.enrol(site.code(screen)) == screen
    return player


def jump(player, ms):
    """Time goes by while the device is off or asleep."""
    player.page.evaluate(f"pass({ms}, 0)")
    player.site.lag_ms -= ms


def test_a_page_enrols_and_its_videos_reach_an_invoice_in_the_api(site, new_page, videos, monkeypatch):
    site.lag_ms = site.now_ms() - at("2026-10-05 09:00")
    player = enrolled(site, new_page)
    for name, content in videos.items():
        (player.folder / f"{name}.webm").write_bytes(content)
    player.open(stallSeconds=60)
    assert show(player, "good") == "play"
    assert player.flush()

    player.context.set_offline(True)
    assert show(player, "good", "loop") == "play"
    player.start(stallSeconds=60)
    assert show(player, "good") == "play"
    assert [show(player, name) for name in ("junk", "junk", "missing", "cut", "damaged")] == ["partial"] * 5
    assert [show(player, "good", trouble) for trouble in ("skip", "next")] == ["partial"] * 2
    player.start(stallSeconds=0.5)
    assert show(player, "good", "stall") == "partial"
    assert not player.flush()

    player.context.set_offline(False)
    player.start(uploadSeconds=0.5)  # From here on, nobody asks it to upload.
    eventually(lambda: player.status()["backlogLines"] == 0)
    assert site.bill() == {"billable": 3, "partial": 7}  # The second failure of "junk" is not recorded.
    closing.close(site.network.warehouse, Month.parse("2026-10"), sync=lambda _: None)
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 120)
    monkeypatch.setattr(calls, "PATIENCE_SECONDS", 200)
    with serving(site.network.home) as api:
        [invoice] = api.rows("/invoices", month="2026-10")
    assert (invoice["order_id"], invoice["billed_units"], invoice["total"]) == ("SODA", "3", "1.05")


def test_six_hours_offline_through_reloads_a_closed_tab_and_two_tabs(site, new_page):
    site.lag_ms = DAY
    player = enrolled(site, new_page, clock_error_ms=3 * HOUR, is_old=True)
    player.open()
    assert player.flush()
    began = site.now_ms()
    player.context.set_offline(True)
    for _ in range(5):
        player.play_for(60)
        player.start()
    player.play_for(59)

    # The page goes in the very task that ended an airing, with another under way.
    with player.page.expect_navigation():
        player.page.evaluate(
            """() => { client.record("SODA", "soda-a", 2000); client.play("SODA", "cut");
                       location.reload() }"""
        )
    player.open()
    player.play_for(1)
    closed, player.page = player.page, player.new_tab()
    closed.close()
    player.open()
    player.open(other := player.new_tab())
    player.record(3, ago_ms=7 * HOUR)
    player.record(3, ago_ms=8 * HOUR, page=other)

    player.context.set_offline(False)
    other.evaluate("void (window.flushed = client.flush())")
    assert player.flush()
    assert other.evaluate("flushed")
    assert player.status()["backlogLines"] == 0
    assert site.bill() == {"billable": 367, "partial": 1}
    assert site.network.set_aside() == []
    assert abs(site.starts()[6] - (began + 28_000)) < MINUTE
    assert abs(site.starts()[-1] - site.now_ms()) < 3 * MINUTE


def test_no_play_is_billed_at_a_time_that_the_page_cannot_vouch_for(site, new_page):
    site.lag_ms = 5 * DAY
    expected = []

    def play(player):
        player.play_for(1)
        expected.append(site.now_ms() - 32_000)

    # It sleeps through a night, during which the monotonic clock stands still.
    player = enrolled(site, new_page)
    player.open()
    assert player.flush()
    site.is_offline = True
    play(player)
    jump(player, 9 * HOUR)
    play(player)
    # Its clock is then set back a year.
    player.page.evaluate(f"pass({-365 * DAY}, 0)")
    play(player)
    site.is_offline = False
    assert player.flush()

    # A board whose clock stops while it is off spends one whole run offline, and is later set right.
    site.is_offline = True
    player.page.reload()
    player.page.evaluate(f"pass({365 * DAY}, 0)")
    site.lag_ms -= 2 * HOUR
    player.open()
    player.play_for(4)
    player.page.reload()
    player.page.evaluate(f"pass({2 * HOUR}, 0)")
    site.is_offline = False
    player.open()
    assert player.flush()

    # One with a battery is believed over such a break.
    site.is_offline = True
    player.start(hasClockBattery=True)
    play(player)
    player.page.reload()
    jump(player, 9 * HOUR)
    site.is_offline = False
    player.open(hasClockBattery=True)
    assert player.flush()

    assert site.bill() == {"billable": 4}
    assert max(abs(start - true) for start, true in zip(site.starts(), expected, strict=True)) < 30_000
    assert set(site.network.set_aside()) == {"unverified_clock"}


def test_a_sleep_that_the_page_is_not_told_of_moves_no_play(site, new_page):
    site.lag_ms = 5 * DAY
    player, expected = enrolled(site, new_page), []

    def play():
        player.play_for(1)
        expected.append(site.now_ms() - 32_000)

    # Before its first answer from the server, a sleep looks just like a clock that is set forward.
    site.is_offline = True
    player.open()
    player.play_for(1)
    jump(player, 9 * HOUR)
    play()
    site.is_offline = False
    assert player.flush()

    # It falls asleep just as the server's time arrives.
    play()
    player.page.evaluate(
        f"""() => {{
          const header = XMLHttpRequest.prototype.getResponseHeader;
          XMLHttpRequest.prototype.getResponseHeader = function (name) {{
            XMLHttpRequest.prototype.getResponseHeader = header;
            pass({HOUR}, 0);
            return header.call(this, name);
          }};
        }}"""
    )
    assert not player.flush()
    site.lag_ms -= HOUR
    assert player.flush()

    # One that never sleeps starts with its clock behind, and a time service sets it right.
    site.is_offline = True
    player.page.reload()
    site.lag_ms -= 2 * HOUR
    player.open(neverSleeps=True)
    play()
    player.page.evaluate(f"pass({2 * HOUR}, 0)")
    play()
    site.is_offline = False
    assert player.flush()

    assert site.bill() == {"billable": 4}
    assert max(abs(start - true) for start, true in zip(site.starts(), expected, strict=True)) < 30_000
    assert set(site.network.set_aside()) == {"unverified_clock"}


def test_a_full_store_leaves_a_hole_and_a_broken_one_loses_nothing(site, new_page):
    player = enrolled(site, new_page)
    player.open(maxLines=100)
    assert player.flush()
    site.is_offline = True
    player.record(50, ago_ms=2 * HOUR)
    player.page.evaluate("client.close()")  # So that its last line is stored before the next page opens.
    player.start(maxLines=100)
    player.record(150, ago_ms=HOUR)
    eventually(lambda: player.page.evaluate("client.status()")["droppedLines"] >= 100)
    assert player.status()["backlogLines"] <= 100
    site.uploads.clear()
    site.is_offline = False

    def kinds():
        assert player.flush()
        return [line.type for upload in site.uploads for line in upload]

    eventually(lambda: "dropped" in kinds())
    first, second, *_ = site.uploads
    assert [(line.seq, line.type) for line in first] == [(52, "shutdown")]
    assert [line.seq for line in second] == list(range(second[0].seq, second[-1].seq + 1))
    kept = kinds().count("play")
    assert 90 <= kept == 152 - second[0].seq

    player.page.evaluate(
        """() => { IDBDatabase.prototype.transaction = () => { throw new Error("The disk has failed.") } }"""
    )
    player.record(7)
    assert player.status()["storeError"] == "The disk has failed."
    assert player.flush()
    assert site.bill() == {"billable": kept + 7}

    refused = "async call => { try { await eval(call) } catch (error) { return error.message } }"
    for call, words in {
        'client.record("SO;DA", "a", 1)': "no ';'",
        'client.record(7, "a", 1)': "must be text",
        'client.record("SODA", "a", "15s")': "durationMs is 15s",
        'client.track(null, "SODA", "a")': "<video>",
        'Proofplay.open({token: "secret"})': "not one that",
    }.items():
        assert words in player.page.evaluate(refused, call)
    fresh = new_page().page
    assert "no token" in fresh.evaluate(refused, "Proofplay.open()")
    assert "Use https" in fresh.evaluate(
        refused, 'Proofplay.enrol({url: "http://ingest.invalid", code: "1"})'
    )
