"""The compiled loops against Python's own reading of each field."""

import re
import subprocess
import sys
from datetime import datetime, timedelta
from uuid import UUID

from hypothesis import given, settings
from hypothesis import strategies as st

from proofplay_dagster.pipeline.parsing.scanning import scan

seeded = settings(derandomize=True, deadline=None, max_examples=150)

PLAYER = {"boot": "7", "seq": "12", "spot": "a;b;play", "start": "-5", "end": "5", "screen_id": "S"}
LEGACY = PLAYER | dict.fromkeys(["start", "end"], "2026-10-05 08:03:10")
PLAYER["uuid"] = "3f2b8c1e-77aa-8d10-9c55-0e4100000412"


def near(texts):
    """Lists of such texts, some with a character changed, added or taken out."""
    scraps = st.sampled_from(["", *"09afgT:;-+ ./\0é"])
    edits = st.tuples(texts, st.integers(0, 40), st.integers(0, 1), scraps)
    return st.lists(texts | edits.map(lambda e: e[0][: e[1]] + e[3] + e[0][e[1] + e[2] :]), max_size=20)


def read(texts, field, others=PLAYER):
    """Each text's value as that field of a sound line, or None."""
    lines = "".join(";".join((others | {field: text}).values()) + "\n" for text in texts)
    _, found = scan(lines.encode(), is_legacy=others is LEGACY)
    return [
        line[field] if line["is_read"] and (others is LEGACY or line["has_uuid"]) else None
        for line in found.to_pylist()
    ]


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
    assert read(texts, "boot") == due


@seeded
@given(near(st.integers(-(10**18), 10**18).map(str)))
def test_a_time_may_be_negative(texts):
    due = [int(text) if re.fullmatch("-?[0-9]{1,18}", text) else None for text in texts]
    assert read(texts, "start") == due


@seeded
@given(near(st.uuids().map(str) | st.uuids().map(lambda uuid: str(uuid).upper())))
def test_a_uuid_is_read_in_either_case(texts):
    shape = "(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    due = [UUID(text).bytes if re.fullmatch(shape, text) else None for text in texts]
    assert read(texts, "uuid") == due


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

    assert read(texts, "end", LEGACY) == list(map(plainly, texts))


@seeded
@given(near(st.text(st.characters(codec="utf-8", exclude_characters="\n;"), max_size=20)))
def test_an_id_is_whatever_stands_between_its_semicolons(texts):
    assert read(texts, "screen_id") == [None if ";" in text else text.encode() for text in texts]


WHOLE = [";".join(each.values()).encode() + b"\r" for each in (PLAYER, LEGACY)]
CUT_EVERYWHERE = f"""
from proofplay_dagster.pipeline.parsing.scanning import scan
for is_legacy, line in enumerate({WHOLE}):
    cuts = [line[:end] + b"\\n" for end in range(len(line) + 1)]
    alone = [scan(cut, is_legacy=is_legacy)[1].to_pylist()[0] for cut in cuts]
    together = scan(b"".join(cuts) + b"torn", is_legacy=is_legacy)[1].to_pylist()
    for found in (alone, together):
        print(sum(each["is_read" if is_legacy else "has_uuid"] for each in found))
"""


def test_no_loop_reads_past_a_line_that_is_cut_anywhere():
    """Uncompiled, NumPy checks every index."""
    command = [sys.executable, "-c", f"import os; os.environ['NUMBA_DISABLE_JIT'] = '1'\n{CUT_EVERYWHERE}"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert printed.split() == [
        "2",
        "2",
        "3",
        "3",
    ]  # With the return, without it, and for a row without its id.
