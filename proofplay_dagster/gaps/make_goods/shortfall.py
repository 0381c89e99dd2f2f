"""How far an order is behind, and how much of that the gaps explain that nothing has made good yet."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

import pandas as pd

from proofplay_dagster import days
from proofplay_dagster.billing import contracts, delivery, pricing, progress
from proofplay_dagster.billing.contracts import ItemTerms
from proofplay_dagster.catalog import terms as catalog
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.days import today
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import reading, stakes
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.gaps.make_goods import grants, listing
from proofplay_dagster.gaps.make_goods.grants import Grant
from proofplay_dagster.gaps.reading import Reading, stall_notes
from proofplay_dagster.rows import Row, number
from proofplay_dagster.warehouse.client import Warehouse


@dataclass(frozen=True)
class Shortfall:
    """Counts are in the order's unit: plays, or impressions for `cpm`."""

    terms: ItemTerms
    expected: int  # The contract, at an even pace through yesterday.
    delivered: Decimal
    charged: Decimal  # Money, for what was delivered.
    made_good: int  # Less what late lines have since delivered in those gaps.
    earlier: list[int]  # The numbers of those make-goods.
    in_gaps: int  # An estimate for `gaps`.
    gaps: list[Row]  # The chosen gaps that affect the order, as far as they are not made good.
    times: pd.DataFrame  # Their `screen_id`, `start_ms` and `end_ms`.
    warnings: list[str]
    is_stalled: bool  # Some of the gaps are time whose uploads are not imported yet.

    @property
    def short(self) -> int:
        return max(math.floor(self.expected - self.delivered), 0)

    @property
    def explained(self) -> int:
        """What a make-good can be granted for."""
        return max(min(self.in_gaps, self.short - self.made_good), 0)

    @property
    def value(self) -> Decimal:
        """What that would have been charged."""
        return pricing.rounded(self.explained * pricing.unit_price(self.terms))

    def facts(self) -> Row:
        return {
            "order_id": self.terms.order_id,
            "advertiser": self.terms.advertiser,
            "unit": progress.unit(self.terms),
            "expected": self.expected,
            "delivered": number(self.delivered),
            "short": self.short,
            "made_good": self.made_good,
            "in_gaps": self.in_gaps,
            "explained": self.explained,
            "explained_value": self.value,
            "charged_for_delivered": self.charged,
            "charged_for_missing": pricing.NO_MONEY,  # Only a play that has a line is ever billed.
        }

    def summary(self) -> str:
        return (
            f"{self.terms.order_id} is {self.short:,} {progress.unit(self.terms)} short of the "
            f"{self.expected:,} expected by now, and {self.made_good:,} have been made good. "
            f"The chosen gaps ({len(self.gaps):,}) explain about {self.explained:,}, worth {self.value:,}."
        )

    def not_charged(self) -> str:
        """To be shown before any credit is granted."""
        unit = progress.unit(self.terms)
        return (
            f"The missing {unit} were not charged: {self.terms.order_id} is billed {self.charged:,} for "
            f"{number(self.delivered):,} delivered {unit}, and nothing for the {self.short:,} that it is "
            "short. A make-good comes on top of that, and is no refund."
        )


def of(
    warehouse: Warehouse,
    order_id: str,
    first: date | None = None,
    last: date | None = None,
    places: Places = ANYWHERE,
    kinds: Collection[str] = (),
) -> Shortfall:
    """The days, places and kinds choose the gaps. The shortfall is always the whole flight's."""
    version, now = catalog.current_version(warehouse), today(warehouse.zone)
    if not (periods := contracts.load(warehouse, version).get(order_id)):
        raise ProofplayError(f"The catalogue has no order {order_id!r}.")
    terms = progress.terms_by(periods, now)
    priced = pricing.price(
        periods, delivery.of_orders(warehouse, version, now, [order_id]).get(order_id, ()), now
    )
    starts_on, ends_on = min(own.starts_on for own in periods), max(own.ends_on for own in periods)
    found = reading.read(
        warehouse, max(first or starts_on, starts_on), min(last or now, ends_on, now), places
    )

    earlier = grants.standing(warehouse, order_id)
    chosen = found.gaps.index[found.gaps["kind"].isin(kinds or KINDS)]
    pieces = _not_made_good(found, found.pieces[found.pieces["gap"].isin(chosen)], earlier)
    at_stake = stakes.of(warehouse, found, pieces.reset_index(names="piece"), "piece", order_id)
    pieces = pieces.loc[sorted(at_stake)]
    pieces = pieces.assign(
        screen_id=found.screens["screen_id"].take(pieces["screen"].to_numpy()).array,
        kind=found.gaps["kind"].take(pieces["gap"].to_numpy()).array,
        ms=pieces["end_ms"] - pieces["start_ms"],
        units=[at_stake[piece].units for piece in pieces.index],
    )
    return Shortfall(
        terms,
        expected=math.floor(
            (terms.contracted or 0) * progress.elapsed(terms, min(now - timedelta(days=1), terms.last_day))
        ),
        delivered=progress.delivered(terms, priced, now),
        charged=pricing.due(priced, now),
        made_good=sum(listing.as_it_stands(warehouse, grant).unfilled_units for grant in earlier),
        earlier=[grant.number for grant in earlier],
        in_gaps=round(sum(pieces["units"])),
        gaps=_by_gap(warehouse, terms, pieces),
        times=pieces[["screen_id", "start_ms", "end_ms"]],
        warnings=stall_notes(found) + _may_fill(pieces),
        is_stalled=bool(pieces["gap"].isin(found.stalls).any()),
    )


def _not_made_good(found: Reading, pieces: pd.DataFrame, earlier: Sequence[Grant]) -> pd.DataFrame:
    if not earlier:
        return pieces.reset_index(drop=True)
    free = found.outside(pd.concat([grant.times for grant in earlier]))
    rows, _, start, end = reading.overlaps(pieces, free)
    return pieces.take(rows).assign(start_ms=start, end_ms=end).reset_index(drop=True)


def _by_gap(warehouse: Warehouse, terms: ItemTerms, pieces: pd.DataFrame) -> list[Row]:
    gaps = pieces.groupby("gap").agg(
        {
            "screen_id": "first",
            "kind": "first",
            "start_ms": "min",
            "end_ms": "max",
            "ms": "sum",
            "units": "sum",
        }
    )
    return [
        {
            "screen_id": gap["screen_id"],
            "kind": gap["kind"],
            "start": days.instant(gap["start_ms"], warehouse.zone),
            "end": days.instant(gap["end_ms"], warehouse.zone),
            "open_seconds": round(gap["ms"] / 1000),
            "estimated_units": round(gap["units"]),
            "estimated_money": pricing.rounded(Fraction(gap["units"]) * pricing.unit_price(terms)),
        }
        for gap in gaps.to_dict("records")
    ]


def _may_fill(pieces: pd.DataFrame) -> list[str]:
    waiting = round(sum(pieces.loc[pieces["kind"].isin(["silent", "held"]), "units"]))
    note = "Some of it is in `silent` or `held` gaps, whose lines may still come and be billed."
    return [note] if waiting else []
