"""A day's terms, laid out as lists in which the billable rule finds each answer by position.

Joining airings to items, bookings and audiences would cost several times as much as summing them, and would
need a row for every item on every screen. Places count from 1, as ClickHouse's do. Place 0 is "not there",
and reads as zero.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proofplay_dagster.catalog.day_terms import DayTerms

_NOT_TAKEN = 2**32 - 1  # The `spot_ms` of a candidate that does not take the content.

_LONGEST_DAY_S = 25 * 3600

_MOST_PARTICULAR_FIRST = [
    ("is_own", "descending"),
    ("spot_ms", "descending"),
    ("has_own_bookings", "descending"),
    ("has_daypart", "descending"),
    ("item", "ascending"),
]

_Lists = dict[str, Any]


def lay_out(terms: DayTerms) -> pa.Table:
    """One row, with a column for each list."""
    offers, item_rows, spot_ms = _offers(terms)
    lists = {
        "order_ids": terms.orders["order_id"],
        "screen_ids": terms.screens["screen_id"],
        **offers,
        "items": terms.items["item"].take(item_rows.reshape(-1)),
        **_bookings(terms, item_rows),
        **_times(terms, item_rows),
        **_lengths(spot_ms),
        **_audiences(terms),
    }
    row = {name: _as_one_list(values) for name, values in lists.items()}
    return pa.table({**row, "day_start_ms": [terms.start_ms]})


def _offers(terms: DayTerms) -> tuple[_Lists, NDArray[np.int64], NDArray[np.uint32]]:
    """An offer is the items that an airing may go to, the most particular first. They are its candidates.

    Each order has one offer for each content that its creatives name, and one for all other content, which
    has the order's own place. Candidates go eight to a byte, and an offer's last one is repeated to fill its
    last byte. Also returns, for each byte, its candidates' rows in `terms.items` and their lengths.
    """
    order_ids, content_ids = terms.orders["order_id"], terms.creatives["content_id"].unique()
    order_of_item = _places(terms.items["order_id"], order_ids)
    items = pa.table(
        {
            "order": order_of_item,
            "row": np.arange(len(order_of_item)),
            "has_daypart": terms.items["daypart"].to_numpy() != 0,
            **{name: terms.items[name] for name in ("item", "has_own_bookings", "has_creatives")},
            "usual_ms": terms.items["spot_ms"],
        }
    )
    key = _places(terms.creatives["order_id"], order_ids) << 32
    key += _places(terms.creatives["content_id"], content_ids)
    keys, nth_key = np.unique(key, return_inverse=True)
    orders = np.concatenate([np.arange(1, len(order_ids) + 1), keys >> 32])
    offers = pa.table({"offer": np.arange(1, len(orders) + 1), "order": orders})
    creatives = terms.creatives.select(["item", "spot_ms", "is_own"])
    creatives = creatives.append_column("offer", pa.array(len(order_ids) + 1 + nth_key, pa.int64()))

    joined = offers.join(items, "order", join_type="inner").join(creatives, ["offer", "item"])
    otherwise = np.where(joined["has_creatives"].to_numpy(), _NOT_TAKEN, joined["usual_ms"].to_numpy())
    candidates = (
        joined.drop_columns(["spot_ms", "is_own"])
        .append_column("spot_ms", pc.coalesce(joined["spot_ms"], pa.array(otherwise)).cast(pa.uint32()))
        .append_column("is_own", joined["is_own"].fill_null(False))
        .sort_by([("offer", "ascending"), *_MOST_PARTICULAR_FIRST])
    )
    edges = np.searchsorted(candidates["offer"].to_numpy(), np.arange(1, len(orders) + 2))
    sizes = (np.diff(edges) + 7) // 8
    ends, offer = np.cumsum(sizes), np.repeat(np.arange(len(sizes)), sizes)
    firsts = edges[offer] + 8 * (np.arange(len(offer)) - (ends - sizes)[offer])
    in_bytes = np.minimum(firsts[:, None] + np.arange(8), edges[offer + 1, None] - 1)
    spot_ms = candidates["spot_ms"].to_numpy()
    longest_ms = np.zeros(len(order_ids), np.uint32)
    np.maximum.at(longest_ms, candidates["order"].to_numpy() - 1, spot_ms * (spot_ms != _NOT_TAKEN))
    lists = {
        "content_ids": content_ids,
        "creative_keys": keys.astype(np.uint64),
        "creative_offers": np.arange(len(order_ids) + 1, len(orders) + 1, dtype=np.uint32),
        "offer_starts": (ends - sizes + 1).astype(np.uint32),
        "offer_ends": (ends + 1).astype(np.uint32),
        "longest_ms": longest_ms,
    }
    return lists, candidates["row"].to_numpy()[in_bytes], spot_ms[in_bytes]


def _masks(
    numbers: NDArray[Any], flags: Callable[[NDArray[Any]], NDArray[Any]]
) -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
    """A table for each byte, which says in every case which of its candidates pass a test, and its place.

    Each candidate has one of the `numbers`. `flags` turns each into a row, with 1 for the cases passed.
    """
    distinct, nth = np.unique(numbers, axis=0, return_inverse=True)
    tables = reduce(np.bitwise_or, (flags(distinct[:, bit]).astype(np.uint8) << bit for bit in range(8)))
    return tables.astype(np.uint8).reshape(-1), (nth * tables.shape[1] + 1).astype(np.uint32)


def _lengths(spot_ms: NDArray[np.uint32]) -> _Lists:
    """Which candidates take the content, and which of them an airing of each length is enough for."""
    lengths = np.unique(spot_ms[spot_ms != _NOT_TAKEN])
    reached = np.append(-1, lengths.astype(np.int64))
    long_enough, places = _masks(spot_ms, lambda needed: needed[:, None] <= reached)
    return {
        "takes_content": np.packbits(spot_ms != _NOT_TAKEN, axis=1, bitorder="little").reshape(-1),
        "length_classes": np.searchsorted(lengths, np.arange(max(reached[-1], 0) + 1), "right").astype(
            np.uint32
        ),
        "long_enough": long_enough,
        "length_places": places,
    }


def _bookings(terms: DayTerms, item_rows: NDArray[np.int64]) -> _Lists:
    """Which candidates are booked on each screen. A byte's that are all booked alike need only a bit."""
    maps, map_of_item = _booked_screens(terms)
    numbers = map_of_item[item_rows]
    is_alike = (numbers == numbers[:, :1]).all(axis=1)
    alike, nth = np.unique(numbers[is_alike, 0], return_inverse=True)
    places = np.zeros(len(numbers), np.int64)
    places[is_alike] = -(nth * maps.shape[1] + 1)
    apart, places[~is_alike] = _masks(
        numbers[~is_alike], lambda some: np.unpackbits(maps[some], axis=1, bitorder="little")
    )
    return {"booked_alike": maps[alike].reshape(-1), "booked_apart": apart, "booked_places": places}


def _booked_screens(terms: DayTerms) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Maps with a bit for each screen, and the number of each item's map. Items booked alike share one."""
    width = len(terms.screens) // 8 + 1

    def maps_of(groups: NDArray[Any], screens: NDArray[np.int64]) -> dict[int, NDArray[np.uint8]]:
        numbers, nth = np.unique(groups, return_inverse=True)
        maps = np.zeros((len(numbers), width), np.uint8)
        np.bitwise_or.at(maps.reshape(-1), nth * width + screens // 8, (1 << screens % 8).astype(np.uint8))
        return dict(zip(numbers.tolist(), maps, strict=True))

    places = terms.screens["places"].combine_chunks()
    by_place = maps_of(places.flatten().to_numpy(), places.value_parent_indices().to_numpy() + 1)

    # Bookings that name a screen are grouped by their order and item. Item 0 stands for all of the order's.
    numbers = np.unique(np.append(terms.items["item"].to_numpy(), np.uint64(0)))

    def group_of(rows: pa.Table) -> NDArray[np.int64]:
        order = _places(rows["order_id"], terms.orders["order_id"])
        return (order << 32) + _places(rows["item"], pa.array(numbers))

    named = _places(terms.bookings["screen_id"], terms.screens["screen_id"])
    by_group = maps_of(group_of(terms.bookings)[named > 0], named[named > 0])

    maps = [np.full(width, 255, np.uint8)]  # For the items that need no booking.
    known: dict[tuple[tuple[int, ...], tuple[int, ...]], int] = {}

    def map_number(group: int, its_places: Iterable[int]) -> int:
        groups = tuple(each for each in (group, (group >> 32 << 32) + 1) if each in by_group)
        key = groups, tuple(sorted(place for place in its_places if place in by_place))
        if key not in known:
            known[key] = len(maps)
            maps.append(np.zeros(width, np.uint8))
            for part in (*map(by_group.__getitem__, key[0]), *map(by_place.__getitem__, key[1])):
                maps[-1] |= part
        return known[key]

    columns = (terms.items[name].to_pylist() for name in ("places", "needs_booking"))
    of_item = [
        map_number(group, its_places) if needs_booking else 0
        for group, its_places, needs_booking in zip(group_of(terms.items).tolist(), *columns, strict=True)
    ]
    return np.stack(maps), np.array(of_item, np.int64)


def _times(terms: DayTerms, item_rows: NDArray[np.int64]) -> _Lists:
    """Opening hours by screen and moment, and which candidates are in their daypart by zone and moment.

    The day is cut into moments wherever any screen opens or closes, or any daypart starts or ends.
    """
    hours = [terms.screens[name].combine_chunks() for name in ("opens_ms", "closes_ms")]
    dayparts = [terms.dayparts[name].combine_chunks() for name in ("starts_ms", "ends_ms")]
    cuts = np.unique(np.concatenate([[0], *(_seconds(edges.flatten(), terms) for edges in hours + dayparts)]))

    def by_moment(starts: pa.ListArray, ends: pa.ListArray) -> NDArray[np.int8]:
        """For each list of disjoint times, 1 at the moments that they cover."""
        steps = np.zeros((len(starts), len(cuts)), np.int8)
        for edges, step in ((starts, 1), (ends, -1)):
            moments = np.searchsorted(cuts, _seconds(edges.flatten(), terms))
            steps[edges.value_parent_indices().to_numpy(), moments] += step
        return steps.cumsum(axis=1, dtype=np.int8)

    # Place 0 along either axis takes the rows that no item or screen of these terms has.
    zones, numbers = terms.screens["timezone"].unique(), terms.items["daypart"].unique()
    in_daypart = np.zeros((len(numbers) + 1, len(zones) + 1, len(cuts)), np.int8)
    rows = _places(terms.dayparts["daypart"], numbers), _places(terms.dayparts["timezone"], zones)
    in_daypart[rows] = by_moment(*dayparts)
    in_daypart[1:][numbers.to_numpy() == 0] = 1

    flags = in_daypart.reshape(len(in_daypart), -1)
    masks, places = _masks(_places(terms.items["daypart"], numbers)[item_rows], flags.__getitem__)

    lengths = np.diff(cuts, append=_LONGEST_DAY_S)
    return {
        "moments": np.repeat(np.arange(len(cuts), dtype=np.uint32), lengths),  # For each second of the day.
        "is_open": by_moment(*hours).reshape(-1),
        "open_places": (np.arange(len(terms.screens)) * len(cuts) + 1).astype(np.uint32),
        "in_daypart": masks,
        "daypart_places": places,
        "zone_places": (_places(terms.screens["timezone"], zones) * len(cuts)).astype(np.uint32),
    }


def _audiences(terms: DayTerms) -> _Lists:
    """Each screen's audiences at even steps through the day: as many seconds apart as its changes allow."""
    screen = _places(terms.audiences["screen_id"], terms.screens["screen_id"])
    rows, screen = terms.audiences.filter(screen > 0), screen[screen > 0] - 1
    from_s = _seconds(rows["from_ms"], terms)
    step_s = np.full(len(terms.screens), _LONGEST_DAY_S)
    np.gcd.at(step_s, screen, from_s)

    is_first = from_s == 0
    until_s = np.where(np.roll(is_first, -1), _LONGEST_DAY_S, np.roll(from_s, -1))
    steps = (until_s - from_s) // step_s[screen]
    places = np.zeros(len(step_s), np.uint32)
    places[screen[is_first]] = (np.cumsum(steps) - steps + 1)[is_first]
    return {
        "audiences": np.repeat(rows["audience"].to_numpy(), steps),
        "audience_places": places,
        "audience_seconds": step_s.astype(np.uint32),
    }


def _places(values: pa.ChunkedArray, among: pa.Array | pa.ChunkedArray) -> NDArray[np.int64]:
    places: NDArray[np.int64] = pc.index_in(values, among).fill_null(-1).to_numpy().astype(np.int64) + 1
    return places


def _seconds(instants_ms: pa.Array | pa.ChunkedArray, terms: DayTerms) -> NDArray[np.int64]:
    seconds: NDArray[np.int64] = (instants_ms.to_numpy() - terms.start_ms) // 1000
    return seconds


def _as_one_list(values: Any) -> pa.ListArray:
    flat = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else pa.array(values)
    return pa.ListArray.from_arrays([0, len(flat)], flat)
