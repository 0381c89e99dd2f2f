"""A seeded state machine, replayed with an interruption at each of its operations on the card in turn."""

from itertools import count
from random import Random

import pytest

from player_agent.pieces import PieceName
from proofplay_dagster.simulator.machine import Interrupted
from proofplay_dagster_tests.agent.bench import DAY, MINUTE, Bench


class Story:
    """Random steps on a board with no clock. `owed` is what the agent has promised to deliver."""

    def __init__(self, seed, interruption):
        self.bench = Bench(wall_ms=0, seed=seed)
        self.bench.link.is_down = True
        self.steps, self.interruption = Random(seed), interruption
        self.owed, self.unflushed = set(), set()

    def play(self):
        for _ in range(self.steps.randint(1, 8)):
            self.bench.play(2 * MINUTE, 2 * MINUTE)
            self.unflushed.add(next(reversed(self.bench.truth)))

    def flush(self):
        self.bench.agent.flush()
        if not (self.bench.card.is_full or self.bench.card.is_read_only):
            self.owed |= self.unflushed

    def upload(self):
        self.flush()
        self.bench.agent.upload()

    def change_link(self):
        self.bench.link.is_down = self.steps.random() < 0.3
        self.bench.link.lost_answers = self.steps.choice([0, 0.5])

    def change_card(self):
        self.bench.card.is_read_only, self.bench.card.is_full = (self.steps.random() < 0.25 for _ in range(2))

    def crash(self):
        self.bench.restart()

    def cut_power(self):
        self.unflushed = set()
        self.bench.reboot(self.steps.choice([0, self.bench.machine.true_ms - 83 * DAY]))

    def tell(self, operations):
        """False if the story ended before the interruption came."""
        bench = self.bench
        bench.card.operations_left = operations
        steps = [self.play] * 4 + [self.flush, self.upload, self.change_link] * 2
        for step in self.steps.choices([*steps, self.change_card, self.crash, self.cut_power], k=24):
            try:
                step()
            except Interrupted:
                getattr(self, self.interruption)()
            self.check_nothing_owed_is_gone()
        was_interrupted, bench.card.operations_left = bench.card.operations_left is None, None
        bench.card.is_read_only = bench.card.is_full = False
        self.flush()
        self.cut_power()
        bench.drain()
        return was_interrupted

    def check_nothing_owed_is_gone(self):
        on_card = list(filter(None, map(PieceName.parse, self.bench.card.names())))
        for key in self.owed - self.bench.server.sent.keys():
            assert any(entry.holds(*key) for entry in on_card)


@pytest.mark.parametrize("interruption", ["cut_power", "crash"])
@pytest.mark.parametrize("seed", range(8))
def test_interruption_at_any_operation_loses_no_flushed_line_and_changes_no_sent_one(seed, interruption):
    for operations in count():
        story = Story(seed, interruption)
        was_interrupted = story.tell(operations)
        server, truth = story.bench.server, story.bench.truth

        assert story.owed <= server.sent.keys()
        assert {len(copies) for copies in server.sent.values()} == {1}
        assert all(line.start == truth[key] for key, line in server.accepted.items() if key in truth)
        assert server.torn == []
        assert not any(map(PieceName.parse, story.bench.card.names()))
        if not was_interrupted:
            break
    assert operations > 20
