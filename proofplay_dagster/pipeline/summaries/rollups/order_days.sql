-- name: fresh
SELECT CAST(d.order_id AS String) AS order_id, item, day, sum(d.plays) AS plays, sum(d.impressions) AS impressions
FROM daily_delivery AS d
WHERE reason = 'billable' AND day IN {days:Array(Date)}
GROUP BY d.order_id, item, day;

-- name: kept
SELECT order_id, item, day, plays, impressions FROM order_days WHERE generation IN {builds:Array(UInt64)};

-- name: write
INSERT INTO order_days (generation, order_id, item, day, plays, impressions)
SELECT {builds:Array(UInt64)}[indexOf({days:Array(Date)}, day)], order_id, item, day, plays, impressions FROM ($rows);
