import gzip
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from player_agent.protocol import MAX_INFLATED_BYTES
from proofplay_dagster.ingest.inflate import DamagedGzip, InflatesTooFar, inflate

LINES = b"".join(b"7;%d;PI-1;soda;play\n" % seq for seq in range(50))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 40_000), st.integers(0, 9)), min_size=1, max_size=5))
def test_members_of_any_size_are_joined(members):
    texts = [(random.Random(size).randbytes(size // 2).hex().encode(), level) for size, level in members]
    body = b"".join(gzip.compress(text, level) for text, level in texts)
    assert inflate(body) == b"".join(text for text, _ in texts)


def test_member_may_end_anywhere_around_the_edge_of_a_piece():
    for size in range(16_330, 16_400):
        assert inflate(gzip.compress(b"a" * size, 0) + gzip.compress(LINES)) == b"a" * size + LINES


def test_every_cut_is_noticed():
    member = gzip.compress(LINES)
    for length in range(1, len(member)):
        for before in (b"", member):
            with pytest.raises(DamagedGzip):
                inflate(before + member[:length])


def test_no_flipped_bit_changes_the_text_unnoticed():
    member = gzip.compress(LINES)
    for bit in range(len(member) * 8):
        damaged = bytearray(member)
        damaged[bit // 8] ^= 1 << bit % 8
        try:
            assert inflate(bytes(damaged)) == LINES
        except DamagedGzip:
            continue


@pytest.mark.parametrize("tail", [b"\0", b"\n", b"text that would be lost\n"])
def test_anything_after_the_last_member_is_damage(tail):
    with pytest.raises(DamagedGzip):
        inflate(gzip.compress(LINES) + tail)


def test_limit_is_exact_and_counts_all_members():
    full = gzip.compress(bytes(MAX_INFLATED_BYTES), 1)
    assert len(inflate(full)) == MAX_INFLATED_BYTES
    for body in (full + gzip.compress(b"1"), gzip.compress(bytes(MAX_INFLATED_BYTES + 1), 1)):
        with pytest.raises(InflatesTooFar):
            inflate(body)
