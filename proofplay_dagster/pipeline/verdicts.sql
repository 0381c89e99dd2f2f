-- name: stored_airings
SELECT * EXCEPT audience, audience AS logged_audience FROM plays WHERE NOT $is_voided;

-- name: with_earlier_end
-- The latest end of the screen's earlier airings, billable or not, or 0 if it has none.
SELECT
    *,
    max(toUnixTimestamp64Milli(started_at) + duration_ms) OVER (
        PARTITION BY screen_id ORDER BY started_at, boot, seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS earlier_end_ms
FROM ($plays);

-- name: judged
-- lookups.py describes the lists. An id is looked up once a block, and gives its place in them, or 0. Joins would
-- compare text for each airing. Each list has a query of its own, as a tuple of them takes a tenth of a second to plan.
WITH
    (id, ids) -> CAST(transform(id, ids, arrayEnumerate(ids), toUInt32(0)), 'UInt32') AS place_among,
    -- An airing's candidates are the bits of some bytes, the most particular lowest. Each test gives those that pass.
    (place, screen) -> if(  -- A negative place is that of a map with one bit for each screen, which holds for all eight.
        place > 0,
        (SELECT booked_apart FROM lookups)[place + screen],
        toUInt8(255 * bitTest((SELECT booked_alike FROM lookups)[bitShiftRight(screen, 3) - place], bitAnd(screen, 7)))
    ) AS booked_at,
    (byte, screen) -> booked_at((SELECT booked_places FROM lookups)[byte], screen) AS booked_on,
    (byte, moment) -> (SELECT in_daypart FROM lookups)[(SELECT daypart_places FROM lookups)[byte] + moment] AS in_daypart_at,
    (byte, class) -> (SELECT long_enough FROM lookups)[(SELECT length_places FROM lookups)[byte] + class] AS reached_by,
    -- Each step keeps some of what the one before it left. A score is the number of steps that left nothing, and then the
    -- place of the first candidate that got furthest.
    bits -> bitCount(toUInt8(bitXor(bits, bits - 1))) AS lowest_bit,
    (byte, booked, timely, taking, reached) -> toUInt32(
        0x10000000 * ((booked = 0) + (timely = 0) + (taking = 0) + (reached = 0)) + 8 * (byte - 1)
            + lowest_bit(multiIf(reached > 0, reached, taking > 0, taking, timely > 0, timely, booked > 0, booked, 1))
    ) AS score_of_steps,
    (byte, booked, in_daypart, long_enough) -> score_of_steps(
        byte,
        booked,
        bitAnd(booked, in_daypart),
        bitAnd(bitAnd(booked, in_daypart), (SELECT takes_content FROM lookups)[byte]),
        bitAnd(bitAnd(booked, in_daypart), long_enough)
    ) AS score,
    placed AS (
        SELECT
            *,
            place_among(order_id, (SELECT order_ids FROM lookups)) AS its_order,
            place_among(screen_id, (SELECT screen_ids FROM lookups)) AS its_screen,
            place_among(content_id, (SELECT content_ids FROM lookups)) AS its_content,
            toUnixTimestamp64Milli(started_at) AS its_start_ms,
            intDiv(toUInt32(its_start_ms - assumeNotNull((SELECT day_start_ms FROM lookups))), 1000) AS its_second
        FROM ($airings)
    ),
    -- The order's items are narrowed step by step, eight at a time, and the lowest score wins.
    narrowed AS (
        WITH
            place_among(bitShiftLeft(toUInt64(its_order), 32) + its_content, (SELECT creative_keys FROM lookups)) AS creative,
            if(creative > 0 AND its_order > 0, (SELECT creative_offers FROM lookups)[creative], its_order) AS offer,
            (SELECT moments FROM lookups)[its_second + 1] AS moment,
            toUInt32((SELECT zone_places FROM lookups)[its_screen] + moment) AS local_moment,
            toUInt32(duration_ms + if(source IN ($whole_seconds), 1000, 500)) AS reached_ms,
            (SELECT length_classes FROM lookups) AS classes,
            classes[least(reached_ms + 1, length(classes))] AS length_class
        SELECT
            *,
            arrayMin(
                byte -> score(byte, booked_on(byte, its_screen), in_daypart_at(byte, local_moment), reached_by(byte, length_class)),
                range((SELECT offer_starts FROM lookups)[offer], (SELECT offer_ends FROM lookups)[offer])
            ) AS best_score,
            (SELECT is_open FROM lookups)[(SELECT open_places FROM lookups)[its_screen] + moment] AS its_open,
            if(
                its_screen = 0, -1,
                (SELECT audiences FROM lookups)[
                    (SELECT audience_places FROM lookups)[its_screen]
                        + intDiv(its_second, greatest((SELECT audience_seconds FROM lookups)[its_screen], 1))
                ]
            ) AS listed_millionths
        FROM placed
    ),
    bitShiftRight(best_score, 28) AS steps_left,
    (SELECT longest_ms FROM lookups)[its_order] AS its_longest_ms
SELECT
    * EXCEPT (its_order, its_screen, its_content, its_start_ms, its_second, best_score, its_open, listed_millionths),
    toInt8(multiIf(
        order_id = '', $house,
        type = 'partial', $partial,
        its_order = 0, $unknown_order,
        its_screen = 0, $unknown_screen,
        best_candidate = 0, $outside_flight,
        steps_left = 4, $not_booked,
        its_open = 0, $closed_hours,
        steps_left = 3, $outside_daypart,
        steps_left = 2, $wrong_creative,
        steps_left = 1, $short,
        its_start_ms + least(intDiv(duration_ms, 3), $overlap_tolerance_ms) < earlier_end_ms, $overlap,
        $billable
    )) AS reason,
    bitAnd(best_score, 0x0FFFFFFF) AS best_candidate,
    (SELECT items FROM lookups)[best_candidate] AS item,
    reinterpret(multiIf(
        order_id = '', toInt64(0),
        listed_millionths >= 0, listed_millionths,
        isNull(logged_audience), 1000000,
        reinterpretAsInt64(assumeNotNull(logged_audience))
    ), 'Decimal(18, 6)') AS audience,
    CAST(order_id != '' AND listed_millionths < 0 AND isNull(logged_audience), 'UInt8') AS default_audience,
    toUInt32(if(its_longest_ms > 0 AND duration_ms > its_longest_ms + $frozen_after_ms, duration_ms - its_longest_ms, 0)) AS frozen_ms
FROM narrowed;
