-- name: stored
-- One query, so that the mark and the gaps are of one moment. Every screen in the map has a silence without end.
SELECT CAST(kind AS String) AS kind, CAST(screen_id AS String) AS screen_id, start_ms, end_ms, lines, shut_down, received_ms, last_received_ms
FROM gap_map
WHERE (
        (kind = 'outage' AND day = 0)
        OR (kind IN ('mark', 'silent') AND day = {no_day:UInt16})
        OR (kind IN {kinds:Array(String)} AND day >= {first_day:UInt16} AND start_ms < {end_ms:Int64} AND end_ms >= {start_ms:Int64})
    )
    AND (empty({screens:Array(String)}) OR screen_id = '' OR screen_id IN {screens:Array(String)});

-- name: screens
SELECT screen_id, venue, city, began_on
FROM (
    SELECT screen_id, argMax(venue, first_day) AS venue, argMax(city, first_day) AS city,
        min(greatest(first_day, active_from)) AS began_on
    FROM screen_terms(version = {version:UInt32})
    WHERE first_day <= {last:Date} AND (empty({screens:Array(String)}) OR screen_id IN {screens:Array(String)})
    GROUP BY screen_id
    HAVING max(last_day) >= {first:Date}
)
WHERE $places;

-- name: frozen
-- As in the summaries, a frozen airing counts for the longest spot that its order has in flight that day.
-- The gap is the rest of it, up to the screen's next airing.
WITH
    airings AS (
        SELECT
            CAST(screen_id AS String) AS id, CAST(order_id AS String) AS order_id, toDate(started_at, {zone:String}) AS day,
            toUnixTimestamp64Milli(started_at) AS began_ms,
            least(began_ms + duration_ms, leadInFrame(began_ms, 1, {no_end:Int64}) OVER next) AS ended_ms
        FROM plays
        WHERE (hour, screen_id) IN (SELECT toUInt32(intDiv(start_ms, 3600000) + arrayJoin([0, 1])), screen_id FROM long)
            AND NOT $is_voided
        WINDOW next AS (PARTITION BY screen_id ORDER BY started_at, duration_ms ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING)
    )
SELECT
    'dark' AS kind, a.id AS screen_id, a.began_ms + max(if(c.spot_ms = 0, i.spot_ms, c.spot_ms)) AS start_ms, a.ended_ms AS end_ms,
    toUInt64(0) AS lines, false AS shut_down, toInt64(0) AS received_ms, toInt64(0) AS last_received_ms
FROM (SELECT * FROM airings WHERE (id, began_ms) IN (SELECT screen_id, start_ms FROM long)) AS a
INNER JOIN item_terms(version = {version:UInt32}) AS i
    ON a.order_id = i.order_id AND a.day BETWEEN greatest(i.first_day, i.starts_on) AND least(i.last_day, i.flies_until)
LEFT JOIN creative_terms(version = {version:UInt32}) AS c
    ON i.order_id = c.order_id AND (c.item = 0 OR c.item = i.item) AND a.day BETWEEN c.first_day AND c.last_day
GROUP BY a.id, a.began_ms, a.ended_ms
HAVING end_ms - start_ms >= {idle_ms:Int64};
