"""Messages that keep their parts, so that pages and files can say them in their reader's language."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import partial, reduce

from proofplay_dagster.translation.language import Language


class Phrase(str):
    """English text. Its template has `%(name)s` for each value, and a value may be a phrase too."""

    template: str
    values: dict[str, object]


class Formatted(str):
    """A value as a command prints it, which `in_language` formats for a reader."""

    in_language: Callable[[Language], str]


def phrase(template: str, /, **values: object) -> Phrase:
    """Dates and decimals follow the reader's language. An `int` is an id: use `grouped` for a count."""
    text = Phrase(template % values)
    text.template, text.values = template, values
    return text


def grouped(number: int | Decimal) -> Formatted:
    """A count, with separators between the thousands."""
    return _formatted(f"{number:,}", partial(Language.number, value=number))


def money(amount: Decimal) -> Formatted:
    return _formatted(f"{amount:,}", partial(Language.money, value=amount))


def moment(instant: datetime) -> Formatted:
    """An instant, to the minute."""
    return _formatted(f"{instant:%Y-%m-%d %H:%M}", partial(Language.instant, instant=instant))


def listed(texts: Sequence[str]) -> str:
    return reduce(lambda one, other: phrase("%(one)s, %(other)s", one=one, other=other), texts)


def some(names: Iterable[str]) -> str:
    """The first few names, in order."""
    names = sorted(set(names))
    return phrase("%(names)s and others", names=listed(names[:5])) if names[5:] else listed(names)


def translated(text: object, language: Language) -> str:
    """Plain text stays as it is. An error stands for its message, and any other object for its `str`."""
    match text:
        case Exception(args=[message, *_]):
            return translated(message, language)
        case Phrase():
            values = {name: translated(value, language) for name, value in text.values.items()}
            return language(text.template, **values)
        case Formatted():
            return text.in_language(language)
        case datetime():
            return language.instant(text)
        case date():
            return language.day(text)
        case Decimal() | float():
            return language.number(text, "0.######")
        case str():
            return text
    return translated(str(text), language)


def _formatted(text: str, in_language: Callable[[Language], str]) -> Formatted:
    value = Formatted(text)
    value.in_language = in_language
    return value
