-- name: cells
-- A screen's usual day is its latest with an hour of airings, or else its fullest.
WITH arraySort(
    d -> (least(d.2, 3600000), d.1), arrayFilter(d -> d.1 BETWEEN c.day - {reach:Int32} AND c.day, a.aired)
)[-1] AS usual
SELECT c.id AS id, c.day AS day, c.open_ms AS open_ms, toDate(usual.1) AS usual_day, usual.2 AS usual_ms, usual.3 AS usual_airings,
    s.audience AS audience
FROM (SELECT DISTINCT id, day, open_ms FROM pieces) AS c
INNER JOIN (SELECT screen_id, first_day, last_day, audience FROM screen_terms(version = {version:UInt32})) AS s
    ON c.id = s.screen_id AND toDate(c.day) BETWEEN s.first_day AND s.last_day
LEFT JOIN (
    SELECT id, groupArray((day, ms, airings)) AS aired
    FROM (
        SELECT CAST(screen_id AS String) AS id, day, sum(end_ms - start_ms) AS ms, sum(lines) AS airings FROM gap_map
        WHERE kind = 'aired' AND day BETWEEN {first:Int32} - {reach:Int32} AND {last:Int32}
            AND screen_id IN (SELECT id FROM pieces)
        GROUP BY screen_id, day
    )
    GROUP BY id
) AS a ON c.id = a.id;

-- name: orders
SELECT
    order_id, toInt32(greatest(first_day, starts_on)) AS from_day, toInt32(least(last_day, ends_on)) AS until_day,
    toInt32(starts_on) AS flight_from, toInt32(ends_on) AS flight_until, toBool(pricing = 'cpm') AS is_cpm, contracted, has_bookings,
    toDecimal128(price, 12) / multiIf(pricing = 'cpm', 1000, pricing = 'flat', contracted, 1) AS unit_price
FROM order_terms(version = {version:UInt32})
WHERE from_day <= {last:Int32} AND until_day >= {first:Int32} AND ({order_id:String} = '' OR order_id = {order_id:String});

-- name: rates
-- Each order's plays a millisecond on a screen and day: as seen on the screen's usual day or, if it
-- is booked there and was not seen, at the even pace of its contract.
WITH
    booked AS (
        SELECT
            b.order_id AS order_id,
            sum(greatest(least(toInt32(b.last_day), f.flight.2) - greatest(toInt32(b.first_day), f.flight.1) + 1, 0)) AS screen_days,
            groupArrayIf((toString(b.screen_id), toInt32(b.first_day), toInt32(b.last_day)), b.screen_id IN (SELECT id FROM cells)) AS own
        FROM (SELECT * FROM booking_terms(version = {version:UInt32}) WHERE order_id IN (SELECT order_id FROM orders)) AS b
        INNER JOIN (SELECT order_id, argMax((flight_from, flight_until), from_day) AS flight FROM orders GROUP BY order_id) AS f
            ON b.order_id = f.order_id
        GROUP BY b.order_id
    ),
    found AS (
        SELECT c.id AS id, c.day AS day, toString(d.order_id) AS order_id, d.plays / greatest(c.usual_ms, 1) AS seen, 0. AS even
        FROM (
            SELECT day, order_id, screen_id, plays FROM daily_delivery
            WHERE day IN {usual_days:Array(Date)} AND order_id IN (SELECT order_id FROM orders)
                AND screen_id IN (SELECT id FROM cells) AND reason IN ('billable', 'closed_hours')
        ) AS d
        INNER JOIN cells AS c ON d.screen_id = c.id AND d.day = c.usual_day
        UNION ALL
        SELECT c.id, c.day, toString(b.order_id), 0., 1 / c.open_ms / greatest(b.screen_days, 1)
        FROM (SELECT order_id, screen_days, arrayJoin(own) AS booking FROM booked) AS b
        INNER JOIN cells AS c ON b.booking.1 = c.id
        WHERE c.day BETWEEN b.booking.2 AND b.booking.3
    )
SELECT id, day, order_id, sum(seen) AS seen_plays, max(even) AS even_share FROM found GROUP BY id, day, order_id;

-- name: totals
SELECT
    key, arraySort(groupUniqArray(order_id)) AS order_ids, sum(some_plays) AS plays, sum(some_units) AS units,
    toDecimal128(round(sum(toDecimal128(round(some_units, 6), 6) * unit_price), 2), 2) AS money
FROM (
    SELECT
        p.key AS key, r.order_id AS order_id, o.unit_price AS unit_price,
        if(o.is_cpm, toFloat64(c.audience), 1) AS units_a_play,
        -- Minutes of airings say little about a loop. Unless lines bound the gap, they stand for a whole hour.
        if(p.lines > 0, 1, least(c.usual_ms / least(c.open_ms, 3600000), 1)) AS seen_share,
        multiIf(
            r.seen_plays > 0 AND (seen_share = 1 OR r.even_share = 0), r.seen_plays * seen_share,
            units_a_play > 0, r.even_share * o.contracted / units_a_play,
            0
        ) * p.ms
            -- A hole cannot lack more airings than lines.
            * if(p.lines > 0 AND c.usual_airings > 0, least(p.lines * (c.usual_ms / c.usual_airings) / p.gap_ms, 1), 1) AS some_plays,
        some_plays * units_a_play AS some_units
    FROM ($rates) AS r
    INNER JOIN orders AS o ON r.order_id = o.order_id
    INNER JOIN pieces AS p ON r.id = p.id AND r.day = p.day
    INNER JOIN cells AS c ON r.id = c.id AND r.day = c.day
    WHERE r.day BETWEEN o.from_day AND o.until_day AND (r.even_share > 0 OR (r.seen_plays > 0 AND NOT o.has_bookings))
)
GROUP BY key;
