-- name: touched_days
SELECT DISTINCT arrayJoin(days) AS day FROM loaded_batches WHERE batch > {batch:UInt32};

-- name: screens
SELECT DISTINCT CAST(screen_id AS String) AS screen_id FROM plays
WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64}, 3600000) AND order_id = {order_id:String};

-- name: delivery
SELECT toDate32({day:Date}) AS day, CAST(j.screen_id AS String) AS screen_id, toUInt64(j.item) AS item,
       CAST(j.content_id AS String) AS content_id, toInt8(j.reason) AS reason, toInt64(count()) AS plays,
       toInt64(sum(duration_ms - frozen_ms)) AS airtime_ms, toInt64(sum(audience) * 1000000) AS millionths
FROM ($judged) AS j
GROUP BY j.screen_id, j.item, j.content_id, j.reason;

-- name: windows
SELECT {start_ms:Int64} + 600000 * intDiv(toUnixTimestamp64Milli(started_at) - {start_ms:Int64}, 600000) AS window_ms,
       toInt8(j.reason) AS reason, toInt64(count()) AS plays, toInt64(sum(duration_ms - frozen_ms)) AS airtime_ms
FROM ($judged) AS j
GROUP BY window_ms, j.reason;
