from player_agent.protocol import AGENT_HEADER, BACKLOG_HEADER, CLOCK_HEADER
from proofplay_dagster.days import DAY_MS, HOUR_MS, instant, now_ms
from proofplay_dagster.gaps import mapping
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.warehouse import schema
from proofplay_dagster_tests.network import Line, an_upload
from proofplay_dagster_tests.reports.stories import columns, load_catalog


def test_each_screens_last_contact_is_listed_and_outlasts_its_uploads(network):
    load_catalog(network, screens=[{"screen_id": "LIFT-1", "venue": "Copan"}, {"screen_id": "NEW"}])
    now = now_ms() // 1000 * 1000

    def upload(screen, seq, received, ahead_ms, agent):
        headers = {AGENT_HEADER: agent, BACKLOG_HEADER: str(seq * 10), CLOCK_HEADER: str(received + ahead_ms)}
        return an_upload([Line(seq, received - 10_000, screen=screen)], received=received, headers=headers)

    network.publish(
        upload("LIFT-1", 1, now - DAY_MS, 0, "agent/1"),
        upload("LIFT-1", 2, now, 3000, "agent/2"),
        upload("STRAY", 1, now, -HOUR_MS, "other/9"),
        an_upload([Line(1, now - 10_000, screen="PLAIN")], received=now),
    )
    network.import_waiting()
    from_its_card = an_upload([Line(1, now - 10_000, screen="CARD")], headers={"import": "1"})
    raw.store(network.warehouse, [from_its_card], ["card"], raw.PLAYER)
    network.stage_and_load()
    mapping.refresh(network.warehouse, None)

    def listed(*options):
        rows = network.json("report", "screens", *options)
        names = ("screen_id", "listed", "last_contact", "last_line", "agent", "backlog_lines")
        return columns(rows, *names, "clock_ahead_seconds", "clock_is_wrong", "held_lines")

    then = network.json("report", "screens", "--venue", "Copan")[0]["last_contact"]
    assert then.replace("T", " ").startswith(f"{instant(now, network.warehouse.zone):%Y-%m-%d %H:%M:%S}")
    fleet = [
        ("CARD", False, None, then, None, None, None, None, 0),
        ("LIFT-1", True, then, then, "agent/2", 20, 3, False, 0),
        ("NEW", True, None, None, None, None, None, None, 0),
        ("PLAIN", False, then, then, None, None, None, None, 0),
        ("STRAY", False, then, then, "other/9", 10, -3600, True, 1),
    ]
    assert listed() == fleet
    assert listed("--venue", "Copan") == fleet[1:2]

    # An upgrade finds the contacts in the uploads that are still kept.
    network.warehouse.execute("TRUNCATE TABLE screen_contacts")
    for statement in schema.statements_of(schema.MIGRATIONS / "0017_news.sql"):
        network.warehouse.execute(schema.filled(statement, network.warehouse.cluster))
    network.warehouse.execute("TRUNCATE TABLE raw_uploads")
    assert listed() == fleet
