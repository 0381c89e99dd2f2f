import re
from collections import defaultdict
from datetime import date
from decimal import Decimal
from pathlib import Path

from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir
from babel.messages.pofile import read_po

import proofplay_dagster
import proofplay_verify
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.translation import labels
from proofplay_dagster.translation.language import Language
from proofplay_dagster.translation.phrases import grouped, listed, money, phrase, translated

SOURCE = Path(proofplay_dagster.__file__).parent
COMMAND = re.compile(r"--[a-z]|`")


def used_messages():
    """Each English message, and the packages that use it."""
    methods = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]
    options, keywords = {"**.html": {"silent": "false"}}, {**DEFAULT_KEYWORDS, "phrase": None}
    packages = defaultdict(set)
    for path, _, message, *_ in extract_from_dir(SOURCE, methods, options, keywords):
        packages[message].add(Path(path).parts[0])
    for _, _, message, *_ in extract_from_dir(Path(proofplay_verify.__file__).parent, methods):
        packages[message].add("billing")
    return packages


def test_every_message_has_its_portuguese_once_and_with_the_same_values():
    translated = []
    for path in (SOURCE / "translation" / "pt").iterdir():
        with path.open("rb") as file:
            translated += [(message.id, message.string) for message in read_po(file) if message.id]
    english = [message for message, _ in translated]
    assert set(english) == used_messages().keys()
    assert len(english) == len(set(english))
    for message, portuguese in translated:
        assert portuguese
        assert not COMMAND.search(str(portuguese)), "Pages and workbooks name no command or option."
        assert sorted(re.findall(r"%\S*?s", str(message))) == sorted(re.findall(r"%\S*?s", str(portuguese)))


def test_english_pages_name_no_command_and_keep_each_value():
    with (SOURCE / "translation" / "en" / "without_commands.po").open("rb") as file:
        reworded = [message.id for message in read_po(file) if message.id]
    with_commands = []
    for path in (SOURCE / "translation" / "pt").iterdir():
        with path.open("rb") as file:
            with_commands += [message.id for message in read_po(file) if COMMAND.search(str(message.id))]
    assert sorted(reworded) == sorted(with_commands)
    for message in reworded:
        english = Language("en").messages.gettext(message)
        assert not COMMAND.search(english)
        assert sorted(re.findall(r"%\S*?s", message)) == sorted(re.findall(r"%\S*?s", english))


def test_a_phrase_is_english_until_a_reader_has_its_dates_and_numbers():
    note = phrase(
        "%(one)s, %(other)s", one=date(2026, 10, 5), other=listed([grouped(15000), money(Decimal("0.50"))])
    )
    assert note == "2026-10-05, 15,000, 0.50"
    assert translated(ProofplayError(note), Language("pt")).split() == [
        "05/10/2026,",
        "15.000,",
        "R$",
        "0,50",
    ]


def test_a_make_good_s_reason_is_translated_up_to_its_author_s_words():
    stored = "Make-good 2, for about 1,200 plays in gaps: 50% off: no power"
    assert labels.reason(Language("en"), stored) == stored
    assert labels.reason(Language("pt"), stored) == (
        "Compensação 2, por cerca de 1.200 inserções em lacunas: 50% off: no power"
    )
    assert [labels.unit(Language("pt"), "screens", count) for count in (1, 2)] == ["tela", "telas"]


def test_money_has_its_currency_and_its_cents():
    amounts = [Decimal("0.5"), Decimal(100) / 3, Decimal("12000")]
    assert [Language("pt").money(amount).split() for amount in amounts] == [
        ["R$", "0,50"],
        ["R$", "33,333333"],
        ["R$", "12.000,00"],
    ]
    assert Language("en", "EUR").money(Decimal("-1234.5")) == "-€1,234.50"
