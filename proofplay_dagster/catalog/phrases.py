"""Messages that keep their parts, so that the console can say them in its reader's language."""

from collections.abc import Callable, Sequence
from functools import reduce


class Phrase(str):
    """English text. Its template has `%(name)s` for each value, and a value may be a phrase too."""

    template: str
    values: dict[str, object]


def phrase(template: str, /, **values: object) -> Phrase:
    text = Phrase(template % values)
    text.template, text.values = template, values
    return text


def listed(texts: Sequence[str]) -> str:
    return reduce(lambda one, other: phrase("%(one)s, %(other)s", one=one, other=other), texts)


def translated(text: object, gettext: Callable[[str], str]) -> str:
    """Anything but a phrase stays as it is. An error stands for its message."""
    if isinstance(text, Exception) and text.args:
        text = text.args[0]
    if not isinstance(text, Phrase):
        return str(text)
    return gettext(text.template) % {name: translated(value, gettext) for name, value in text.values.items()}
