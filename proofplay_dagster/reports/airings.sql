-- name: has_aired
SELECT count() FROM (SELECT 1 FROM daily_delivery WHERE order_id = {order_id:String} LIMIT 1);

-- name: delivery
-- The order's airings on the chosen screens, each screen as the catalogue had it on the day.
SELECT d.day AS day, d.screen_id AS screen_id, content_id, reason, plays, airtime_ms, venue, city
FROM (
    SELECT day, CAST(screen_id AS String) AS screen_id, content_id, reason, plays, airtime_ms
    FROM daily_delivery
    WHERE order_id = {order_id:String} AND day BETWEEN {first:Date} AND {last:Date}
        AND (empty({screens:Array(String)}) OR screen_id IN {screens:Array(String)})
) AS d
LEFT JOIN screen_terms(version = {version:UInt32}) AS s
    ON d.screen_id = s.screen_id AND d.day >= s.first_day AND d.day <= s.last_day
WHERE empty({venues:Array(String)}) OR venue IN {venues:Array(String)};

-- name: windows
SELECT toInt64(window) * 1000 AS window_ms, reason, plays, airtime_ms
FROM order_windows
WHERE order_id = {order_id:String} AND day BETWEEN {first:Date} AND {last:Date};

-- name: screens_by_day
SELECT day, groupUniqArray(screen_id) AS screen_ids, any(batch) AS batch, any(catalog_version) AS catalog_version
FROM ($delivery) AS d INNER JOIN summary_marks AS m USING day
GROUP BY day
ORDER BY day;

-- name: screen_plays
-- Every order's, from an hour early, as any of them may overlap this order's.
SELECT screen_id, order_id, type, source, started_at, duration_ms, boot, seq
FROM plays
WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) - 1 AND intDiv({end_ms:Int64} - 1, 3600000)
    AND screen_id IN (SELECT screen_id FROM chosen) AND batch <= {batch:UInt32};

-- name: order_airings
SELECT * FROM ($plays)
WHERE order_id = {order_id:String}
    AND toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64};

-- name: judged_windows
SELECT
    {start_ms:Int64} + 600000 * intDiv(toUnixTimestamp64Milli(started_at) - {start_ms:Int64}, 600000) AS window_ms,
    reason, toInt64(1) AS plays, toInt64(duration_ms) AS airtime_ms
FROM ($judged);

-- name: totals
SELECT $columns, sum(a.plays) AS plays, $by_reason, sum(a.airtime_ms) AS airtime_ms
FROM ($airings) AS a
GROUP BY 1
HAVING plays != 0
ORDER BY 1;
