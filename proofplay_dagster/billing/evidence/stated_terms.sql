-- name: bookings
-- A booking counts only on the days of its order's flight. One by place may match far more screens than aired.
SELECT CAST(order_id AS String) AS of_order, CAST(screen_id AS String) AS id, arraySort(groupUniqArray(item)) AS items
FROM booking_terms(version = {version:UInt32})
WHERE {day:Date} BETWEEN first_day AND last_day AND order_id IN (
    SELECT order_id FROM order_terms(version = {version:UInt32})
    WHERE {day:Date} BETWEEN greatest(first_day, starts_on) AND least(last_day, ends_on)
        AND order_id IN (SELECT order_id FROM wanted_orders)
) AND (of_order, id) IN (
    SELECT CAST(order_id AS String), CAST(screen_id AS String) FROM summaries
    WHERE grain = 'daily_delivery' AND day = {day:Date} AND order_id IN (SELECT order_id FROM wanted_orders)
)
GROUP BY of_order, id;

-- name: audiences
SELECT screen_id, audience FROM screen_terms(version = {version:UInt32}) WHERE {day:Date} BETWEEN first_day AND last_day;

-- name: corrected
-- By order, the batches of the corrections of screens and days on which it aired. The summaries say where to look.
WITH
    touched AS (
        SELECT batch, screen_id, day AS first, day AS last FROM corrected_days WHERE batch <= {batch:UInt32}
        UNION ALL
        SELECT batch, assumeNotNull(screen_id), coalesce(first_day, toDate(0)), coalesce(last_day, toDate(65535)) FROM corrections
        WHERE kind = 'void_lines' AND batch <= {batch:UInt32}
        UNION ALL
        -- A clock offset may bring airings to a day that had none.
        SELECT batch, assumeNotNull(screen_id), toDate(0), toDate(65535) FROM corrections
        WHERE kind = 'clock_offset' AND batch <= {batch:UInt32}
    ),
    aired AS (
        SELECT DISTINCT CAST(order_id AS String) AS of_order, CAST(screen_id AS String) AS id, toDate(started_at, {zone:String}) AS aired_on
        FROM plays
        WHERE order_id IN (SELECT order_id FROM wanted_orders) AND batch <= {batch:UInt32} AND aired_on <= {last:Date}
            AND screen_id IN (SELECT screen_id FROM touched) AND hour IN (
                SELECT DISTINCT toUInt32(toUInt32(day) * 24 + arrayJoin(range(-24, 48))) FROM current_summaries
                WHERE grain = 'daily_delivery' AND order_id IN (SELECT order_id FROM wanted_orders)
                    AND screen_id IN (SELECT screen_id FROM touched)
            )
    )
SELECT a.of_order AS order_id, groupUniqArray(t.batch) AS batches
FROM touched AS t INNER JOIN aired AS a ON t.screen_id = a.id
WHERE a.aired_on BETWEEN t.first AND t.last
GROUP BY a.of_order;
