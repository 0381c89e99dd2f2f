-- name: days
SELECT toString(screen_id) AS screen_id, toDate(fromUnixTimestamp64Milli(quarter * 900000), {zone:String}) AS day, sum(count) AS plays
FROM quarters
GROUP BY ALL;

-- name: warehouse
SELECT toString(screen_id) AS screen_id, toDate(started_at, {zone:String}) AS day, count() AS plays
FROM plays
WHERE type = 'play' AND batch <= {loaded:UInt32}
    AND hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64}, 3600000)
    AND toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
    AND NOT $is_voided
GROUP BY ALL;
