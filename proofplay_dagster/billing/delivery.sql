-- name: totals
SELECT order_id, day, toInt64(sum(p.plays)) AS plays, sum(toDecimal128(s.audience, 6) * p.plays) AS impressions
FROM ($plays) AS p
INNER JOIN (
    SELECT screen_id, first_day, last_day, audience FROM screen_terms(version = {$version:UInt32})
) AS s ON p.screen_id = s.screen_id
WHERE p.day BETWEEN s.first_day AND s.last_day
GROUP BY order_id, day;

-- name: span
SELECT minOrNull(day) AS first, maxOrNull(day) AS last FROM daily_delivery WHERE order_id = {order_id:String};

-- name: all_orders
SELECT order_id, day, screen_id, plays FROM daily_delivery WHERE reason = 'billable' AND day <= {through:Date};

-- name: some_orders
SELECT order_id, day, screen_id, plays FROM daily_delivery
WHERE reason = 'billable' AND day <= {through:Date} AND order_id IN (SELECT order_id FROM wanted_orders);
