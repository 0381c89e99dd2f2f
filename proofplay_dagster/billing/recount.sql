-- name: screens
SELECT CAST(p.screen_id AS String) AS screen_id, count() AS airings
FROM plays AS p
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND batch <= {batch:UInt32}
GROUP BY p.screen_id
ORDER BY screen_id;

-- name: some_screens
SELECT CAST(p.screen_id AS String) AS screen_id, count() AS airings
FROM plays AS p
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND batch <= {batch:UInt32}
    AND p.screen_id IN (SELECT screen_id FROM wanted_screens)
GROUP BY p.screen_id
ORDER BY screen_id;

-- name: plays
SELECT screen_id, started_at, boot, seq, clock_offset_ms, duration_ms, type, order_id, content_id, source, received_at, batch,
    logged_audience
FROM ($stored)
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND batch <= {batch:UInt32}
    AND screen_id IN (SELECT screen_id FROM wanted_screens);

-- name: without_overlaps
SELECT *, toInt64(0) AS earlier_end_ms FROM ($plays);

-- name: overlapping
SELECT * FROM ($plays) WHERE screen_id IN (SELECT screen_id FROM overlapping_screens);

-- name: both_kinds
SELECT * FROM ($without_overlaps) WHERE screen_id NOT IN (SELECT screen_id FROM overlapping_screens) UNION ALL $overlapping;

-- name: airings
SELECT * FROM ($plays)
WHERE toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
    AND order_id IN (SELECT order_id FROM wanted_orders);

-- name: billable
SELECT CAST(j.order_id AS String) AS order_id, item, {day:Date} AS day, toInt64(count()) AS plays, sum(audience) AS impressions
FROM ($judged) AS j
WHERE reason = 0
GROUP BY j.order_id, item;

-- name: billable_by_screen
SELECT CAST(j.order_id AS String) AS order_id, item, {day:Date} AS day, CAST(j.screen_id AS String) AS screen_id,
    toInt64(count()) AS plays, sum(audience) AS impressions
FROM ($judged) AS j
WHERE reason = 0
GROUP BY j.order_id, item, j.screen_id;
