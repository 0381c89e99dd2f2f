"""The parameters that several paths share. One that a path does not know is refused, never ignored."""

import re
from datetime import date
from typing import TYPE_CHECKING, Annotated

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)

from proofplay_dagster.catalog.cells import MAX_TEXT_CHARACTERS
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.console.api.paging import DEFAULT_ROWS, MAX_ROWS
from proofplay_dagster.errors import ProofplayError
from proofplay_verify.months import Month

MAX_PLACES = 200  # Of each kind, in one request.


def _day(text: object) -> object:
    if not re.fullmatch(r"20[0-9]{2}-[0-9]{2}-[0-9]{2}", str(text)):
        raise ValueError("It is not a day such as 2026-10-31, in the years 2000 to 2099.")
    return text


def _month(text: object) -> Month:
    try:
        return Month.parse(str(text))
    except ProofplayError as error:
        raise ValueError(str(error)) from None


Text = Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)]
Id = Annotated[str, Field(min_length=1, max_length=MAX_TEXT_CHARACTERS)]
Day = Annotated[date, BeforeValidator(_day)]
Version = Annotated[int, Field(ge=1, lt=2**32)]

if TYPE_CHECKING:
    YearAndMonth = Month
else:  # The framework takes a parameter only if it is declared as the text that it arrives as.
    _SCHEMA = {"type": "string", "pattern": "^20[0-9]{2}-(0[1-9]|1[0-2])$", "examples": ["2026-10"]}
    YearAndMonth = Annotated[str, PlainValidator(_month), WithJsonSchema(_SCHEMA)]


class Strict(BaseModel, extra="forbid"):
    pass


class Paged(Strict):
    limit: int = Field(DEFAULT_ROWS, ge=1, le=MAX_ROWS, description="The most rows in a page.")
    cursor: str | None = Field(
        None, pattern=r"^[0-9a-f]{24}\.[0-9]{1,9}$", description="As `next` has it. Never make one up."
    )


class Period(Strict):
    first: Day | None = Field(None, alias="from", description="The first day.")
    last: Day | None = Field(None, alias="to", description="The last day, included.")

    @field_validator("last")
    @classmethod
    def _follows_first(cls, last: date | None, info: ValidationInfo) -> date | None:
        if last and (first := info.data.get("first")) and last < first:
            raise ValueError(f"It ({last}) is before from ({first}).")
        return last


class Placed(Strict):
    screen: list[Text] = Field([], max_length=MAX_PLACES, description="Only these screens.")
    venue: list[Text] = Field([], max_length=MAX_PLACES, description="Only these venues.")
    city: list[Text] = Field([], max_length=MAX_PLACES, description="Only these cities.")

    @property
    def places(self) -> Places:
        return Places(tuple(self.screen), tuple(self.venue), tuple(self.city))
