-- name: summarized
SELECT CAST(d.order_id AS String) AS order_id, item, day, CAST(d.screen_id AS String) AS screen_id, plays, impressions
FROM daily_delivery AS d
WHERE reason = 'billable' AND day <= {through:Date} AND d.order_id IN (SELECT order_id FROM wanted_orders);

-- name: split
SELECT d.order_id AS order_id, s.venue AS venue, if(s.venue = '', '', s.city) AS city, r.is_earlier AS is_earlier,
       toDecimal128(sum(r.per_play * d.plays) + sum(r.per_impression * d.impressions), 12) AS earned
FROM ($delivered) AS d
INNER JOIN (SELECT * REPLACE (toDate(day) AS day) FROM rates) AS r ON d.order_id = r.order_id AND d.item = r.item AND d.day = r.day
INNER JOIN (
    SELECT screen_id, first_day, last_day, venue, city FROM screen_terms(version = {version:UInt32})
) AS s ON d.screen_id = s.screen_id
WHERE d.day BETWEEN s.first_day AND s.last_day
GROUP BY ALL;

-- name: unrecorded
SELECT order_id, venue, city, is_earlier, CAST(is_earlier AND {is_settled:Bool}, 'Bool') AS is_stated, sum(money) AS earned
FROM (
    SELECT order_id, venue, city, is_earlier, earned AS money FROM earned_now
    UNION ALL
    SELECT order_id, venue, city, is_earlier, -earned FROM stated
    UNION ALL
    SELECT order_id, venue, city, is_earlier, -earned FROM venue_earnings
    WHERE {with_closed:Bool} AND order_id IN (SELECT order_id FROM wanted_orders) AND month IN (SELECT month FROM closes)
)
GROUP BY order_id, venue, city, is_earlier
HAVING earned != 0
UNION ALL
SELECT order_id, venue, city, is_earlier, true, earned FROM stated;

-- name: recorded_orders
SELECT DISTINCT order_id FROM venue_earnings WHERE month IN (SELECT month FROM closes);

-- name: with_late_lines
SELECT DISTINCT toDate(fromUnixTimestamp64Milli(arrayJoin([first_start_ms, last_end_ms])), {zone:String}) AS day,
       CAST(s.screen_id AS String) AS screen_id
FROM line_spans AS s
WHERE batch > {after:UInt32} AND airings > 0 AND day <= {through:Date}
    AND hour <= intDiv(toUnixTimestamp(toDateTime({through:Date} + 1, {zone:String})), 3600)
UNION DISTINCT
SELECT day, screen_id FROM corrected_days WHERE batch > {after:UInt32} AND day <= {through:Date};

-- name: as_closed
SELECT * FROM ($summarized) WHERE (day, screen_id) NOT IN (SELECT toDate(day), screen_id FROM changed)
UNION ALL
SELECT * REPLACE (toDate(day) AS day) FROM recounted;

-- name: by_day
SELECT order_id, item, day, sum(d.plays) AS plays, sum(d.impressions) AS impressions
FROM ($delivered) AS d
GROUP BY order_id, item, day;
