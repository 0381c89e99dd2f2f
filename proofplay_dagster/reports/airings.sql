-- name: delivery
-- The order's airings in the chosen places, each screen as the catalogue had it on the day.
SELECT day, screen_id, content_id, reason, plays, airtime_ms, impressions, venue, city
FROM (
    SELECT day, CAST(screen_id AS String) AS screen_id, content_id, reason, plays, airtime_ms, impressions
    FROM daily_delivery
    WHERE order_id = {order_id:String} AND day BETWEEN {first:Date} AND {last:Date}
) AS d
LEFT JOIN (
    SELECT screen_id AS id, first_day, last_day, venue, city FROM screen_terms(version = {version:UInt32})
) AS s ON d.screen_id = s.id AND d.day >= s.first_day AND d.day <= s.last_day
WHERE $places;

-- name: windows
SELECT toInt64(window) * 1000 AS window_ms, reason, plays, airtime_ms
FROM order_windows
WHERE order_id = {order_id:String} AND day BETWEEN {first:Date} AND {last:Date};

-- name: screens_by_day
SELECT day, groupUniqArray(screen_id) AS screen_ids, any(batch) AS batch, any(catalog_version) AS catalog_version, any(rules) AS rules
FROM ($delivery) AS d INNER JOIN summary_marks AS m USING day
GROUP BY day
ORDER BY day;

-- name: judged_windows
SELECT
    {start_ms:Int64} + 600000 * intDiv(toUnixTimestamp64Milli(started_at) - {start_ms:Int64}, 600000) AS window_ms,
    reason, toInt64(1) AS plays, toInt64(duration_ms - frozen_ms) AS airtime_ms
FROM ($judged);

-- name: totals
SELECT $columns, sum(a.plays) AS plays, $counts, sum(a.airtime_ms) AS airtime_ms
FROM ($airings) AS a
GROUP BY $keys
HAVING plays != 0
ORDER BY $keys;

-- name: impressions
sumIf(a.impressions, reason = 'billable') AS impressions;
