-- name: screens
-- The summaries never know of fewer lines than a close did, since they keep those that were voided after it.
SELECT DISTINCT CAST(s.screen_id AS String) AS screen_id FROM current_summaries AS s
WHERE grain = 'daily_delivery' AND day = {day:Date} AND order_id IN (SELECT order_id FROM wanted_orders);

-- name: summarized_delivery
SELECT toDate32(d.day) AS day, CAST(d.screen_id AS String) AS screen_id, toUInt64(d.item) AS item,
       CAST(d.content_id AS String) AS content_id, toInt8(d.reason) AS reason, plays, toInt64(d.airtime_ms) AS airtime_ms,
       toInt64(impressions * 1000000) AS millionths
FROM daily_delivery AS d
WHERE order_id = {order_id:String} AND has({days:Array(Date)}, d.day);

-- name: summarized_windows
SELECT toInt64(window) * 1000 AS window_ms, toInt8(w.reason) AS reason, plays, toInt64(w.airtime_ms) AS airtime_ms
FROM order_windows AS w
WHERE order_id = {order_id:String} AND has({days:Array(Date)}, day);

-- name: delivery
SELECT toDate32({day:Date}) AS day, CAST(j.screen_id AS String) AS screen_id, toUInt64(j.item) AS item,
       CAST(j.content_id AS String) AS content_id, toInt8(j.reason) AS reason, toInt64(count()) AS plays,
       toInt64(sum(duration_ms - frozen_ms)) AS airtime_ms, toInt64(sum(audience) * 1000000) AS millionths,
       CAST(j.order_id AS String) AS order_id
FROM ($judged) AS j
GROUP BY j.order_id, j.screen_id, j.item, j.content_id, j.reason;

-- name: windows
SELECT {start_ms:Int64} + 600000 * intDiv(toUnixTimestamp64Milli(started_at) - {start_ms:Int64}, 600000) AS window_ms,
       toInt8(j.reason) AS reason, toInt64(count()) AS plays, toInt64(sum(duration_ms - frozen_ms)) AS airtime_ms,
       CAST(j.order_id AS String) AS order_id
FROM ($judged) AS j
GROUP BY j.order_id, window_ms, j.reason;
