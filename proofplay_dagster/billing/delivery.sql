-- name: span
SELECT minOrNull(day) AS first, maxOrNull(day) AS last FROM daily_delivery WHERE order_id = {order_id:String};

-- name: some_orders
SELECT order_id, item, day, sum(d.plays) AS plays, sum(d.impressions) AS impressions
FROM daily_delivery AS d
WHERE reason = 'billable' AND day <= {through:Date} AND order_id IN (SELECT order_id FROM wanted_orders)
GROUP BY order_id, item, day;

-- name: runs
SELECT order_id, item, max(d.day) AS day, sum(d.plays) AS plays, sum(d.impressions) AS impressions
FROM (
    SELECT order_id, item, day, plays, impressions, arrayCount(cut -> cut <= toDate32(day), cuts) AS run, $has_met AS has_met
    FROM ($days) AS every INNER JOIN wanted USING (order_id, item)
    WHERE plays != 0
) AS d
GROUP BY order_id, item, run, has_met;

-- name: has_met
goal <= sum(if(is_cpm, impressions, toDecimal128(plays, 6))) OVER (
    PARTITION BY order_id, item ORDER BY day ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
);
