from proofplay_dagster_tests.agent.bench import HOUR, Bench
from proofplay_dagster_tests.network import an_upload


def test_a_dead_players_card_is_recovered_and_counts_once(network, tmp_path):
    player = Bench()
    player.link.is_down = True
    player.play(HOUR)
    player.agent.flush()
    card = tmp_path / "card"
    card.mkdir()
    for name in player.card.names():
        (card / name).write_bytes(player.card.read(name))

    first, again = (network.json("import", "--source", "spool", card) for _ in range(2))
    assert (first["duplicates"], again["duplicates"], again["accepted"]) == (0, first["accepted"], 0)
    assert network.plays_by_day() == {"2026-10-05": 360}

    player.drain()  # The card goes back into a player.
    network.receive(an_upload([text for (text,) in player.server.sent.values()]))
    assert network.plays_by_day() == {"2026-10-05": 360}


def test_a_folder_that_is_no_spool_is_refused(network, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    assert "no lines of a spool" in network.run("import", "--source", "spool", tmp_path, exit_code=1).stderr
    assert (
        "not a folder"
        in network.run("import", "--source", "spool", tmp_path / "notes.txt", exit_code=1).stderr
    )
