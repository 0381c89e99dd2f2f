-- name: judged
-- An id is looked up once a block, and gives its place in the day's terms, or 0. Joins would compare
-- text for each airing. Each list has a query of its own, as a tuple of them takes a tenth of a second to plan.
WITH
    known_orders AS (SELECT * FROM day_orders ORDER BY order_id),
    known_screens AS (SELECT * FROM day_screens ORDER BY screen_id),
    (SELECT groupArray(order_id) FROM known_orders) AS order_ids,
    (SELECT groupArray(screen_id) FROM known_screens) AS screen_ids,
    (id, ids) -> CAST(transform(id, ids, arrayEnumerate(ids), toUInt32(0)), 'UInt32') AS place_among,
    (order_place, screen_place) -> bitShiftLeft(toUInt64(order_place), 32) + screen_place AS pair_of,
    place_among(a.order_id, order_ids) AS its_order,
    place_among(a.screen_id, screen_ids) AS its_screen,
    (SELECT groupArray(in_flight) FROM known_orders)[its_order] AS is_in_flight,
    (SELECT groupArray(has_bookings) FROM known_orders)[its_order] AS needs_booking,
    (SELECT groupArray(spot_ms) FROM known_orders)[its_order] AS its_spot_ms,
    (SELECT groupArray(opens_ms) FROM known_screens)[its_screen] AS its_opens_ms,
    (SELECT groupArray(closes_ms) FROM known_screens)[its_screen] AS its_closes_ms,
    toUnixTimestamp64Milli(a.started_at) AS its_start_ms
SELECT
    a.*,
    toInt8(multiIf(
        a.order_id = '', $house,
        a.type = 'partial', $partial,
        its_order = 0, $unknown_order,
        its_screen = 0, $unknown_screen,
        NOT is_in_flight, $outside_flight,
        needs_booking AND pair_of(its_order, its_screen) NOT IN (
            SELECT pair_of(place_among(order_id, order_ids), place_among(screen_id, screen_ids)) FROM day_bookings
        ), $not_booked,
        NOT arrayExists((opens, closes) -> opens <= its_start_ms AND its_start_ms < closes, its_opens_ms, its_closes_ms), $closed_hours,
        -- These two sources have whole seconds only.
        a.duration_ms + if(a.source IN ('legacy', 'xibo'), 1000, 500) < its_spot_ms, $short,
        its_start_ms + 1500 < a.earlier_end_ms, $overlap,
        $billable
    )) AS reason
FROM ($airings) AS a;

-- name: day_orders
SELECT order_id, toBool({day:Date} BETWEEN starts_on AND ends_on) AS in_flight, has_bookings, spot_ms
FROM order_terms(version = {version:UInt32})
WHERE {day:Date} BETWEEN first_day AND last_day AND order_id IN (SELECT order_id FROM wanted_orders);

-- name: day_bookings
SELECT CAST(order_id AS String) AS order_id, CAST(screen_id AS String) AS screen_id
FROM (
    SELECT order_id, screen_id FROM booking_terms(version = {version:UInt32})
    WHERE {day:Date} BETWEEN first_day AND last_day AND order_id IN (
        SELECT order_id FROM order_terms(version = {version:UInt32})
        WHERE {day:Date} BETWEEN greatest(first_day, starts_on) AND least(last_day, ends_on)
            AND order_id IN (SELECT order_id FROM wanted_orders))
);

-- name: with_audience
SELECT j.*, toUInt64(1) AS item, s.its_audience AS audience, toUInt32(0) AS frozen_ms
FROM ($judged) AS j
LEFT JOIN (
    SELECT screen_id AS listed_id, audience AS its_audience FROM screen_terms(version = {version:UInt32})
    WHERE {day:Date} BETWEEN first_day AND last_day
) AS s ON j.screen_id = s.listed_id;
