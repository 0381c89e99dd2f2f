"""Dates and money, as people type them."""

import click
import pytest

from proofplay_dagster.cli.options import AMOUNT, DAY, MONTH, TIME


@pytest.mark.parametrize(
    ("kind", "meaning", "spellings"),
    [
        (DAY, "2026-02-01", ["2026-02-01", "01/02/2026", "1/2/2026"]),
        (MONTH, "2026-02", ["2026-02", "02/2026", "2/2026"]),
        (TIME, "2026-02-01 09:00:12", ["2026-02-01T09:00:12", "01/02/2026 09:00:12"]),
        (AMOUNT, "1250.50", ["1250.50", "1250,50", "1.250,50", "1,250.50", "R$ 1.250,50"]),
        (AMOUNT, "1000000.5", ["1.000.000,5"]),
        (AMOUNT, "11", ["11"]),
    ],
)
def test_each_spelling_gives_the_same_value(kind, meaning, spellings):
    assert {str(kind(text)) for text in spellings} == {meaning}


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        (DAY, ["10/31/2026", "01/02/26", "02/2026", "1999-12-31", ""]),
        (MONTH, ["13/2026", "2026-02-01", "01/02/2026", "2026", "2100-01"]),
        (AMOUNT, ["1.250", "1,250", "1.250.00", "12.50,00", "-5", "1e3", "NaN", ""]),
    ],
)
def test_what_would_need_a_guess_is_refused(kind, texts):
    for text in texts:
        with pytest.raises(click.BadParameter):
            kind(text)
