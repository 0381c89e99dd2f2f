-- name: cells
-- A screen's usual day is its latest with an hour of airings, or else its fullest.
WITH arraySort(
    d -> (least(d.2, 3600000), d.1), arrayFilter(d -> d.1 BETWEEN c.day - {reach:Int32} AND c.day, a.aired)
)[-1] AS usual
SELECT c.id AS id, c.day AS day, c.open_ms AS open_ms, toDate(usual.1) AS usual_day, usual.2 AS usual_ms, usual.3 AS usual_airings
FROM (SELECT DISTINCT id, day, open_ms FROM pieces) AS c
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

-- name: rates
-- Each order's plays a millisecond on a screen and day: as seen on the screen's usual day or, if it
-- is booked there and was not seen, at the even pace of its contract.
WITH
    orders AS (
        SELECT * FROM order_terms(version = {version:UInt32})
        WHERE greatest(first_day, starts_on) <= toDate({last:Int32}) AND least(last_day, ends_on) >= toDate({first:Int32})
            AND ({order_id:String} = '' OR order_id = {order_id:String})
    ),
    bookings AS (
        SELECT order_id, screen_id, first_day, last_day FROM booking_terms(version = {version:UInt32})
        WHERE order_id IN (SELECT order_id FROM orders)
    ),
    found AS (
        SELECT c.id AS id, c.day AS day, toString(d.order_id) AS order_id, d.plays / greatest(c.usual_ms, 1) AS seen, 0. AS even
        FROM (
            SELECT day, order_id, screen_id, sum(plays) AS plays FROM daily_delivery
            WHERE day IN {usual_days:Array(Date)} AND order_id IN (SELECT order_id FROM orders)
                AND screen_id IN (SELECT id FROM cells) AND reason IN ('billable', 'closed_hours')
            GROUP BY day, order_id, screen_id
        ) AS d
        INNER JOIN cells AS c ON d.screen_id = c.id AND d.day = c.usual_day
        UNION ALL
        SELECT c.id, c.day, toString(b.order_id), 0., 1 / c.open_ms / w.screen_days
        FROM (SELECT * FROM bookings WHERE screen_id IN (SELECT id FROM cells)) AS b
        INNER JOIN cells AS c ON b.screen_id = c.id
        INNER JOIN (
            SELECT b.order_id AS order_id,
                greatest(sum(greatest(least(b.last_day, f.ends_on) - greatest(b.first_day, f.starts_on) + 1, 0)), 1) AS screen_days
            FROM bookings AS b
            INNER JOIN (
                SELECT order_id, argMax(starts_on, first_day) AS starts_on, argMax(ends_on, first_day) AS ends_on
                FROM order_terms(version = {version:UInt32}) GROUP BY order_id
            ) AS f ON b.order_id = f.order_id
            GROUP BY b.order_id
        ) AS w ON b.order_id = w.order_id
        WHERE toDate(c.day) BETWEEN b.first_day AND b.last_day
    )
SELECT
    f.id AS id, f.day AS day, f.order_id AS order_id,
    if(o.pricing = 'cpm', toFloat64(s.audience), 1) AS units_a_play,
    if(f.seen > 0, f.seen, if(units_a_play > 0, f.even * o.contracted / units_a_play, 0)) AS plays_a_ms,
    toDecimal128(o.price, 12) / multiIf(o.pricing = 'cpm', 1000, o.pricing = 'flat', o.contracted, 1) AS unit_price
FROM (SELECT id, day, order_id, max(seen) AS seen, max(even) AS even FROM found GROUP BY id, day, order_id) AS f
INNER JOIN orders AS o ON f.order_id = o.order_id
INNER JOIN (SELECT * FROM screen_terms(version = {version:UInt32}) WHERE screen_id IN (SELECT id FROM cells)) AS s ON f.id = s.screen_id
WHERE toDate(f.day) BETWEEN greatest(o.first_day, o.starts_on, s.first_day) AND least(o.last_day, o.ends_on, s.last_day)
    AND (f.even > 0 OR (f.seen > 0 AND NOT o.has_bookings));

-- name: totals
-- A gap cannot lack more airings than lines.
SELECT
    key, arraySort(groupUniqArray(order_id)) AS orders, sum(some_plays) AS plays, sum(some_units) AS units,
    toDecimal128(round(sum(toDecimal128(round(some_units, 6), 6) * unit_price), 2), 2) AS money
FROM (
    SELECT
        p.key AS key, r.order_id AS order_id, r.unit_price AS unit_price,
        r.plays_a_ms * p.ms * if(p.lines > 0 AND c.usual_airings > 0, least(p.lines * (c.usual_ms / c.usual_airings) / p.gap_ms, 1), 1) AS some_plays,
        some_plays * r.units_a_play AS some_units
    FROM ($rates) AS r
    INNER JOIN pieces AS p ON r.id = p.id AND r.day = p.day
    INNER JOIN cells AS c ON r.id = c.id AND r.day = c.day
)
GROUP BY key;
