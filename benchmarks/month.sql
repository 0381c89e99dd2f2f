-- name: aired
SELECT
    order_id, screen_id, concat(lower(order_id), 'spot') AS content_id, spot_ms,
    multiIf(order_id = '', 'house', cityHash64(order_id, screen_id, {day:Date}) % 100 = 0, 'short', 'billable') AS reason
FROM spots;

-- name: daily_delivery
INSERT INTO summaries (day, grain, order_id, screen_id, content_id, reason, plays, airtime_ms, item, impressions)
SELECT {day:Date}, 'daily_delivery', order_id, screen_id, content_id, reason, 3 * 144, 3 * 144 * spot_ms,
    order_id != '', 3 * 144 * (order_id != '')
FROM ($aired);

-- name: order_windows
INSERT INTO summaries (day, grain, order_id, window, content_id, reason, plays, airtime_ms, item)
SELECT {day:Date}, 'order_windows', order_id, {start_s:UInt32} + 600 * n, content_id, reason, 3 * airings, 3 * ms, order_id != ''
FROM (SELECT order_id, content_id, reason, count() AS airings, sum(spot_ms) AS ms FROM ($aired) GROUP BY ALL)
ARRAY JOIN range(144) AS n;

-- name: screen_windows
INSERT INTO summaries (day, grain, screen_id, window, reason, plays, airtime_ms)
SELECT {day:Date}, 'screen_windows', screen_id, {start_s:UInt32} + 600 * n, reason, 3 * airings, 3 * ms
FROM (SELECT screen_id, reason, count() AS airings, sum(spot_ms) AS ms FROM ($aired) GROUP BY ALL)
ARRAY JOIN range(144) AS n;
