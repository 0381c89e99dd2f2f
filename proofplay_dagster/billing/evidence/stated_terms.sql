-- name: bookings
-- A booking counts only on the days of its order's flight.
SELECT CAST(screen_id AS String) AS id, arraySort(groupUniqArray(item)) AS items
FROM booking_terms(version = {version:UInt32})
WHERE order_id = {order_id:String} AND {day:Date} BETWEEN first_day AND last_day AND order_id IN (
    SELECT order_id FROM order_terms(version = {version:UInt32})
    WHERE {day:Date} BETWEEN greatest(first_day, starts_on) AND least(last_day, ends_on))
GROUP BY id;

-- name: audiences
SELECT screen_id, audience FROM screen_terms(version = {version:UInt32}) WHERE {day:Date} BETWEEN first_day AND last_day;

-- name: corrected
-- The batches of the corrections of screens and days on which the order aired. The summaries say where to look.
WITH
    touched AS (
        SELECT batch, screen_id, day AS first, day AS last FROM corrected_days WHERE batch <= {batch:UInt32}
        UNION ALL
        SELECT batch, assumeNotNull(screen_id), coalesce(first_day, toDate(0)), coalesce(last_day, toDate(65535)) FROM corrections
        WHERE kind = 'void_lines' AND batch <= {batch:UInt32}
    ),
    aired AS (
        SELECT DISTINCT CAST(screen_id AS String) AS id, toDate(started_at, {zone:String}) AS aired_on FROM plays
        WHERE order_id = {order_id:String} AND batch <= {batch:UInt32} AND aired_on <= {last:Date}
            AND screen_id IN (SELECT screen_id FROM touched) AND hour IN (
                SELECT DISTINCT toUInt32(toUInt32(day) * 24 + arrayJoin(range(-24, 48))) FROM current_summaries
                WHERE grain = 'daily_delivery' AND order_id = {order_id:String} AND screen_id IN (SELECT screen_id FROM touched)
            )
    )
SELECT DISTINCT t.batch AS batch FROM touched AS t INNER JOIN aired AS a ON t.screen_id = a.id WHERE a.aired_on BETWEEN t.first AND t.last
UNION DISTINCT
-- A clock offset may bring airings to a day that had none.
SELECT batch FROM corrections WHERE batch <= {batch:UInt32} AND kind = 'clock_offset' AND assumeNotNull(screen_id) IN (SELECT id FROM aired);
