-- name: wrong_creatives
SELECT order_id, sum(airings) AS total, argMax(content_id, airings) AS commonest
FROM (
    SELECT toString(order_id) AS order_id, toString(content_id) AS content_id, sum(plays) AS airings
    FROM daily_delivery
    WHERE day >= {since:Date} AND reason = 'wrong_creative'
    GROUP BY order_id, content_id
    HAVING airings > 0
)
GROUP BY order_id
ORDER BY total DESC, order_id;

-- name: days_on_older_terms
SELECT count() FROM summary_marks WHERE day IN {days:Array(Date)} AND catalog_version < {version:UInt32};
