-- name: orders
SELECT DISTINCT CAST(order_id AS String) AS order_id FROM plays
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND screen_id IN {screen_ids:Array(String)};

-- name: airings
SELECT
    CAST(screen_id AS String) AS screen_id, toUnixTimestamp64Milli(started_at) AS start_ms, boot, seq,
    CAST(type AS String) AS type, CAST(order_id AS String) AS order_id, CAST(content_id AS String) AS content_id,
    duration_ms, received_at, batch, reason, count() OVER () AS total
FROM ($judged)
WHERE toUnixTimestamp64Milli(started_at) >= {since_ms:Int64}
ORDER BY start_ms, screen_id, boot, seq
LIMIT {limit:UInt32};

-- name: events
SELECT
    CAST(screen_id AS String) AS screen_id, toUnixTimestamp64Milli(started_at) AS start_ms, boot, seq,
    CAST(type AS String) AS type, '' AS order_id, '' AS content_id,
    duration_ms, received_at, batch, count() OVER () AS total
FROM screen_events AS e
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND batch <= {batch:UInt32}
    AND e.screen_id IN {screen_ids:Array(String)} AND start_ms >= {since_ms:Int64} AND start_ms < {end_ms:Int64}
ORDER BY start_ms, screen_id, boot, seq
LIMIT {limit:UInt32};

-- name: uploads
SELECT received_at, batch, count() AS lines, min(started_at) AS first_start, max(started_at) AS last_start
FROM (
    SELECT hour, screen_id, started_at, received_at, batch FROM plays
    UNION ALL
    SELECT hour, screen_id, started_at, received_at, batch FROM screen_events
)
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND screen_id = {screen_id:String}
    AND batch <= {batch:UInt32}
    AND toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
GROUP BY received_at, batch
ORDER BY received_at, batch;

-- name: set_aside
-- A line's clock may be wrong, or its start unreadable, so the day of its arrival counts too.
WITH toInt64OrZero(splitByChar(';', text)[6]) AS claimed_ms, toUnixTimestamp64Milli(received_at) AS received_ms
SELECT CAST(screen_id AS String) AS id, sum(line_count) AS lines
FROM open_set_aside_lines
WHERE screen_id IN {screen_ids:Array(String)} AND received_ms >= {start_ms:Int64}
    AND (received_ms < {end_ms:Int64} OR (claimed_ms >= {start_ms:Int64} AND claimed_ms < {end_ms:Int64}))
GROUP BY id
ORDER BY id;
