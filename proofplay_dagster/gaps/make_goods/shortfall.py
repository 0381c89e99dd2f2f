"""How far an order's items are behind, and how much of that is explained by gaps not yet made good."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

import pandas as pd

from proofplay_dagster import days
from proofplay_dagster.billing import contracts, delivery
from proofplay_dagster.billing.contracts import ItemTerms
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.catalog.terms import current_version
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import reading, stakes, timelines
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.gaps.make_goods import grants, listing
from proofplay_dagster.gaps.make_goods.grants import Grant
from proofplay_dagster.gaps.reading import GapMap, stall_notes
from proofplay_dagster.rows import Row, number
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import pricing, progress


@dataclass(frozen=True)
class ItemShortfall:
    """Counts are in the item's unit: plays, or impressions for `cpm`."""

    terms: ItemTerms
    expected: int  # The contract at an even pace, through yesterday or a cancellation. 0 without a cap.
    delivered: Decimal
    made_good: int  # Less what late lines have since delivered in those gaps.
    in_gaps: int  # The estimate for the chosen gaps.

    @property
    def short(self) -> int:
        return max(math.floor(self.expected - self.delivered), 0)

    @property
    def explained(self) -> int:
        """What a make-good can be granted for."""
        return max(min(self.in_gaps, self.short - self.made_good), 0)

    @property
    def value(self) -> Fraction:
        """What the explained units would have been charged, less the agency's discount."""
        return pricing.net(self.terms, self.explained * pricing.unit_price(self.terms))


@dataclass(frozen=True)
class Shortfall:
    """An order's shortfall. One item's bonus does not make up for another's shortfall."""

    terms: ItemTerms  # For the order's own terms.
    items: list[ItemShortfall]
    charged: Decimal  # For what was delivered.
    charged_for_missing: Decimal  # The rest of a flat price, which fell due within its tolerance.
    earlier: list[int]  # The numbers of the make-goods that stand.
    gaps: list[Row]  # The chosen gaps that affect the order, as far as they are not made good.
    times: pd.DataFrame  # Their `screen_id`, `start_ms` and `end_ms`.
    warnings: list[str]
    is_stalled: bool  # Some of the chosen time has uploads that have not reached the map.

    @property
    def unit(self) -> str:
        return _unit(self.items)

    @property
    def short(self) -> int:
        return sum(item.short for item in self.items)

    @property
    def explained(self) -> int:
        return sum(item.explained for item in self.items)

    @property
    def value(self) -> Decimal:
        return _value(self.items)

    def facts(self) -> Row:
        return {
            "order_id": self.terms.order_id,
            "advertiser": self.terms.advertiser,
            **_totals(self.items),
            "charged_for_delivered": self.charged,
            "charged_for_missing": self.charged_for_missing,
        }

    def item_rows(self) -> list[Row]:
        return [
            {"order_id": self.terms.order_id, "item": item.terms.item, **_totals([item])}
            for item in self.items
        ]

    def summary(self) -> str:
        return (
            "{order_id} is {short:,} {unit} short of the {expected:,} expected by now, "
            "and {made_good:,} have been made good. "
            "The chosen gaps ({gaps:,}) explain about {explained:,}, worth {explained_value:,}."
        ).format(**self.facts(), gaps=len(self.gaps))

    def charges(self) -> str:
        """Says what the missing units were charged. Show it before a make-good is granted."""
        billed = "{order_id} is billed {charged_for_delivered:,} for {delivered:,} delivered {unit}, and "
        if self.charged_for_missing:
            text = billed + "{charged_for_missing:,} more as the rest of a flat price, within its tolerance."
        else:
            text = (
                "The missing {unit} were not charged: "
                + billed
                + "nothing for the {short:,} that it is short. "
                "A make-good comes on top of that, and is no refund."
            )
        return text.format(**self.facts())


def assess(
    warehouse: Warehouse,
    order_id: str,
    first: date | None = None,
    last: date | None = None,
    places: Places = ANYWHERE,
    kinds: Collection[str] = (),
) -> Shortfall:
    """The days, places and kinds choose the gaps. The shortfall is always that of the whole flight."""
    version, today = current_version(warehouse), days.today(warehouse.zone)
    if not (contract := contracts.load(warehouse, version).get(order_id)):
        raise ProofplayError(phrase("The catalogue has no order %(order_id)s.", order_id=repr(order_id)))
    deliveries = delivery.of_orders(warehouse, today, [order_id])
    priced = pricing.price(contract, deliveries.get(order_id, ()), today)
    starts_on, ends_on = min(item.starts_on for item in contract), max(item.ends_on for item in contract)
    gap_map = reading.read(
        warehouse, max(first or starts_on, starts_on), min(last or today, ends_on, today), places
    )

    earlier = grants.standing(warehouse, order_id)
    made_good: Counter[int] = Counter()
    for grant in earlier:
        made_good.update(listing.as_it_stands(warehouse, grant).unfilled_units)
    chosen = gap_map.gaps[gap_map.gaps["kind"].isin(kinds or KINDS)]
    pieces = _not_made_good(gap_map, gap_map.pieces_of(chosen), earlier)
    at_stake = stakes.by_item(warehouse, gap_map, pieces, order_id).join(pieces, on="piece")
    is_stall = at_stake["gap"].isin(gap_map.stalls)
    at_stake = at_stake[~is_stall]
    in_gaps = at_stake.groupby("item")["units"].sum()
    pieces = pieces.join(at_stake.groupby("piece")[["units", "money"]].sum(), how="inner")
    pieces = pieces.assign(
        screen_id=gap_map.screens["screen_id"].take(pieces["screen"].to_numpy()).array,
        kind=gap_map.gaps["kind"].take(pieces["gap"].to_numpy()).array,
        ms=pieces["end_ms"] - pieces["start_ms"],
    )

    items = []
    for item, periods in contracts.by_item(contract).items():
        terms = progress.terms_by(periods, today)
        elapsed = progress.elapsed(terms, min(today - timedelta(days=1), progress.last_day(terms)))
        expected = math.floor((terms.contracted or 0) * elapsed)
        delivered = progress.delivered(terms, priced, today)
        items.append(ItemShortfall(terms, expected, delivered, made_good[item], round(in_gaps.get(item, 0))))
    rest = pricing.due([day for day in priced if day.is_rest], today)
    return Shortfall(
        contracts.order_terms(contract, today),
        items,
        charged=pricing.due(priced, today) - rest,
        charged_for_missing=rest,
        earlier=[grant.number for grant in earlier],
        gaps=_by_gap(warehouse, pieces),
        times=pieces[["screen_id", "start_ms", "end_ms"]],
        warnings=stall_notes(gap_map) + _may_fill(pieces),
        is_stalled=bool(is_stall.any()),
    )


def _unit(items: Sequence[ItemShortfall]) -> str:
    return " and ".join(sorted({progress.unit(item.terms) for item in items}, reverse=True))


def _value(items: Sequence[ItemShortfall]) -> Decimal:
    return pricing.rounded(sum((item.value for item in items), Fraction(0)))


def _totals(items: Sequence[ItemShortfall]) -> Row:
    counts = ("expected", "delivered", "short", "made_good", "in_gaps", "explained")
    return {
        "unit": _unit(items),
        **{name: number(Decimal(sum(getattr(item, name) for item in items))) for name in counts},
        "explained_value": _value(items),
    }


def _not_made_good(gap_map: GapMap, pieces: pd.DataFrame, earlier: Sequence[Grant]) -> pd.DataFrame:
    if not earlier:
        return pieces.reset_index(drop=True)
    free = gap_map.outside(pd.concat([grant.times for grant in earlier]))
    rows, _, start, end = timelines.overlaps(pieces, free)
    return pieces.take(rows).assign(start_ms=start, end_ms=end).reset_index(drop=True)


def _by_gap(warehouse: Warehouse, pieces: pd.DataFrame) -> list[Row]:
    sums = dict.fromkeys(("ms", "units", "money"), "sum")
    gaps = pieces.groupby("gap").agg(
        {"screen_id": "first", "kind": "first", "start_ms": "min", "end_ms": "max", **sums}
    )
    return [
        {
            "screen_id": gap["screen_id"],
            "kind": gap["kind"],
            "start": days.instant(gap["start_ms"], warehouse.zone),
            "end": days.instant(gap["end_ms"], warehouse.zone),
            "open_seconds": round(gap["ms"] / 1000),
            "estimated_units": round(gap["units"]),
            "estimated_money": stakes.money(gap["cents"]),
        }
        for gap in gaps.assign(cents=stakes.to_cents(gaps["money"].to_numpy())).to_dict("records")
    ]


def _may_fill(pieces: pd.DataFrame) -> list[str]:
    waiting = round(sum(pieces.loc[pieces["kind"].isin(["silent", "held"]), "units"]))
    note = phrase("Some of it is in `silent` or `held` gaps, whose lines may still come and be billed.")
    return [note] if waiting else []
