-- name: totals
SELECT order_id, day, toInt64(sum(p.plays)) AS plays, sum(toDecimal128(s.audience, 6) * p.plays) AS impressions
FROM ($plays) AS p
INNER JOIN (
    SELECT screen_id, first_day, last_day, audience FROM screen_terms(version = {$version:UInt32})
) AS s ON p.screen_id = s.screen_id
WHERE p.day BETWEEN s.first_day AND s.last_day
GROUP BY order_id, day;
