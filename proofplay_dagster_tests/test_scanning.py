"""The compiled loops against Python's own reading of each field."""

import re
import subprocess
import sys
from datetime import datetime, timedelta
from uuid import UUID

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from proofplay_dagster.scanning import Fields
from proofplay_dagster.sources.formats import local_time

seeded = settings(derandomize=True, deadline=None, max_examples=150)


def near(texts):
    """Lists of such texts, some with a character changed, added or taken out."""
    scraps = st.sampled_from(["", *"09afgT:-+ ./\0é"])
    edits = st.tuples(texts, st.integers(0, 40), st.integers(0, 1), scraps)
    return st.lists(texts | edits.map(lambda e: e[0][: e[1]] + e[3] + e[0][e[1] + e[2] :]), max_size=20)


def read(texts, field):
    """Each text's value, or None. The array is a slice, as a piece of a batch may be."""
    fields = Fields(pa.array([b"1", *(text.encode() for text in texts)], pa.binary())[1:])
    values = field(fields)
    return [value if is_whole else None for value, is_whole in zip(values, fields.are_whole(), strict=True)]


@seeded
@given(
    near(
        st.one_of(*(st.integers(n - 2, n + 2) for n in (0, 10**19, 2**64, 2**65, 10**20)), st.integers()).map(
            str
        )
    )
)
def test_a_boot_is_read_up_to_two_to_the_64(texts):
    due = [int(text) if re.fullmatch("[0-9]{1,20}", text) and int(text) < 2**64 else None for text in texts]
    assert read(texts, lambda fields: fields.unsigned(20).tolist()) == due


@seeded
@given(near(st.integers(-(10**18), 10**18).map(str)))
def test_a_time_may_be_negative(texts):
    due = [int(text) if re.fullmatch("-?[0-9]{1,18}", text) else None for text in texts]
    assert read(texts, lambda fields: fields.signed(18).tolist()) == due


@seeded
@given(near(st.uuids().map(str) | st.uuids().map(lambda uuid: str(uuid).upper())))
def test_a_uuid_is_read_in_either_case(texts):
    shape = "(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    due = [UUID(text).bytes if re.fullmatch(shape, text) else None for text in texts]
    assert read(texts, lambda fields: fields.uuid().to_pylist()) == due


@seeded
@given(
    near(
        st.datetimes(*map(datetime.fromisoformat, ("1969-12-01", "2100-02-01"))).map(
            lambda time: f"{time:%F %T}"
        )
    )
)
def test_a_wall_time_is_read_only_if_the_calendar_has_it(texts):
    def plainly(text):
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            return None
        is_plain = text.replace("T", " ") == f"{time:%F %T}" and 1970 <= time.year < 2100
        return (
            (time - datetime.fromisoformat("1970-01-01")) // timedelta(milliseconds=1) if is_plain else None
        )

    def times(fields):
        return [
            ms if exists else None
            for ms, exists in zip(*local_time.of_digits(*fields.wall_time()), strict=True)
        ]

    assert read(texts, times) == list(map(plainly, texts))


CUT_EVERYWHERE = """
import pyarrow as pa
from proofplay_dagster.scanning import Fields
line = b"-7;12;a;b;2026-10-05 08:03:10;3f2b8c1e-77aa-8d10-9c55-0e4100000412\\r\\n"
whole = []
for end in range(len(line) + 1):
    fields = Fields(pa.array([line[:end]], pa.binary()))
    fields.signed(18), fields.unsigned(20), fields.text(2), fields.wall_time(), fields.uuid()
    whole += [len(line) - end] * int(fields.are_whole()[0])
print(whole)
"""


def test_no_loop_reads_past_a_line_that_is_cut_anywhere():
    """Uncompiled, NumPy checks every index."""
    command = [sys.executable, "-c", f"import os; os.environ['NUMBA_DISABLE_JIT'] = '1'\n{CUT_EVERYWHERE}"]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout == "[2, 1, 0]\n"
