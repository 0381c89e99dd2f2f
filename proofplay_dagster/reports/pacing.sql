-- name: after_end
-- Every airing counts, whatever its verdict: it takes a slot that could be sold.
SELECT CAST(d.order_id AS String) AS order_id, sum(plays) AS airings
FROM daily_delivery AS d INNER JOIN ended AS e ON d.order_id = e.id
WHERE d.order_id IN (SELECT id FROM ended) AND day BETWEEN {since:Date} AND {last:Date} AND day > e.ends_on
GROUP BY d.order_id
HAVING airings != 0;
