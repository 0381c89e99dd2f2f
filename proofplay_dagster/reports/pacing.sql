-- name: unbilled_airings
-- Whatever its verdict, an airing takes a slot that could be sold.
SELECT CAST(d.order_id AS String) AS order_id, day, sum(plays) AS airings
FROM daily_delivery AS d
WHERE day BETWEEN {since:Date} AND {last:Date} AND reason NOT IN ('billable', 'house')
    AND d.order_id IN (SELECT order_id FROM ended)
GROUP BY d.order_id, day
HAVING airings != 0;
