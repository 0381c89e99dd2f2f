-- name: frozen
SELECT * EXCEPT month FROM venue_statements WHERE month = {month:Date} ORDER BY venue, city;

-- name: balances
-- What each venue has earned beyond its statements, and the negative share that its last one carried forward.
-- Seven places keep the last digits of the rates from deciding between equal remainders.
WITH (SELECT max(month) FROM closes) AS last_closed
SELECT venue, city, round(sum(money), 7) AS unstated, sum(carried_forward) AS carried
FROM (
    SELECT venue, city, earned AS money, toDecimal128(0, 2) AS carried_forward FROM unrecorded WHERE NOT is_stated
    UNION ALL
    SELECT venue, city, earned, toDecimal128(0, 2) FROM venue_earnings
    WHERE {with_closed:Bool} AND NOT is_stated AND month <= last_closed
    UNION ALL
    SELECT venue, city, -toDecimal128(revenue, 12), if(month = last_closed, carried_forward, toDecimal128(0, 2))
    FROM venue_statements
    WHERE {with_closed:Bool} AND month <= last_closed
)
GROUP BY venue, city
ORDER BY venue, city;

-- name: places
-- Those that still have screens come first.
SELECT venue, city FROM screen_terms(version = {version:UInt32})
WHERE venue != '' AND first_day <= {last:Date}
GROUP BY venue, city
ORDER BY max(last_day) DESC, venue, city;
