-- name: orders
SELECT order_id FROM order_terms(version = {version:UInt32})
WHERE {day:Date} BETWEEN first_day AND last_day
ORDER BY order_id;

-- name: items
WITH creatives AS (
    SELECT order_id, item FROM creative_terms(version = {version:UInt32}) WHERE {day:Date} BETWEEN first_day AND last_day
)
SELECT order_id, item, spot_ms, needs_booking, has_own_bookings,
       arrayDistinct(arrayFilter((place, its) -> its = 0 OR its = item, booked.1, booked.2)) AS places,
       toBool((order_id, item) IN creatives OR (order_id, 0) IN creatives) AS has_creatives,
       weekdays, from_s, until_s,
       toUInt64(if((weekdays, from_s, until_s) = (127, 0, 86400), 0, (weekdays * 100000 + from_s) * 100000 + until_s)) AS daypart
FROM item_terms(version = {version:UInt32}) AS items
LEFT JOIN (
    SELECT CAST(order_id AS String) AS order_id, groupArray((place, item)) AS booked
    FROM booking_rules(version = {version:UInt32})
    WHERE place != 0 AND {day:Date} BETWEEN first_day AND last_day
    GROUP BY ALL
) AS bookings USING order_id
WHERE {day:Date} BETWEEN greatest(first_day, starts_on) AND least(last_day, flies_until)
ORDER BY order_id, item;

-- name: bookings
SELECT CAST(order_id AS String) AS order_id, item, CAST(screen_id AS String) AS screen_id
FROM (
    SELECT order_id, item, screen_id FROM booking_rules(version = {version:UInt32})
    WHERE place = 0 AND {day:Date} BETWEEN first_day AND last_day AND order_id IN (
        SELECT order_id FROM order_terms(version = {version:UInt32})
        WHERE {day:Date} BETWEEN greatest(first_day, starts_on) AND least(last_day, ends_on))
        AND (empty({screen_ids:Array(String)}) OR screen_id IN {screen_ids:Array(String)})
);

-- name: creatives
-- An item's own row for a content wins over its order's.
SELECT i.order_id AS order_id, i.item AS item, c.content_id AS content_id,
       argMax(if(c.spot_ms = 0, i.spot_ms, c.spot_ms), c.item) AS spot_ms, toBool(max(c.item) > 0) AS is_own
FROM item_terms(version = {version:UInt32}) AS i
INNER JOIN creative_terms(version = {version:UInt32}) AS c ON i.order_id = c.order_id
WHERE (c.item = 0 OR c.item = i.item)
    AND {day:Date} BETWEEN greatest(i.first_day, c.first_day, i.starts_on) AND least(i.last_day, c.last_day, i.flies_until)
GROUP BY i.order_id, i.item, c.content_id;

-- name: screens
SELECT hours.screen_id AS screen_id, opens_ms, closes_ms, timezone, places, usual AS audience, audience_varies
FROM hours
INNER JOIN (
    SELECT screen_id, timezone, if(has_audience, toInt64(toDecimal128(audience, 6) * 1000000), -1) AS usual,
           toBool(notEmpty(hourly_audience) OR screen_id IN (SELECT screen_id FROM catalog_audience)) AS audience_varies
    FROM screen_terms(version = {version:UInt32}) WHERE {day:Date} BETWEEN first_day AND last_day
) AS zones ON hours.screen_id = zones.screen_id
LEFT JOIN (
    SELECT screen_id, groupUniqArray(place) AS places FROM screen_places(version = {version:UInt32})
    WHERE {day:Date} BETWEEN first_day AND last_day
    GROUP BY screen_id
) AS matched ON hours.screen_id = matched.screen_id
ORDER BY screen_id;

-- name: audiences
-- Times here are seconds of the screen's local clock since 1970-01-01, which was a Thursday. A screen's
-- audience can change at each `edge`. Of the rows that cover one, a date's comes before a weekday's.
WITH
    intDiv(start_ms + offset_ms, 1000) AS first_s,
    intDiv(end_ms + offset_ms, 1000) AS end_s,
    if(empty(hourly_audience), [], arrayMap(hour -> toInt64(hour * 3600), range(intDiv(first_s, 3600), intDiv(end_s, 3600) + 1))) AS hours,
    arrayFilter(row -> row.2 < end_s AND row.3 > first_s, all_rows) AS rows,
    arrayDistinct(arrayFilter(edge -> first_s <= edge AND edge < end_s, arrayConcat([first_s], hours, rows.2, rows.3))) AS edges,
    arrayMap(edge -> arrayFirstIndex(row -> row.2 <= edge AND edge < row.3, rows), edges) AS covering,
    arrayMap((edge, n) -> multiIf(
        n > 0, rows[n].4,
        notEmpty(hourly_audience), hourly_audience[(intDiv(edge, 3600) + 72) % 168 + 1],
        usual), edges, covering) AS values
SELECT screen_id, edge * 1000 - offset_ms AS from_ms, value AS audience
FROM (
    SELECT s.screen_id AS screen_id, edges AS its_edges, values AS its_values, offset_ms
    FROM (
        SELECT screen_id, timezone, hourly_audience,
               if(has_audience, toInt64(toDecimal128(audience, 6) * 1000000), -1) AS usual
        FROM screen_terms(version = {version:UInt32})
        WHERE {day:Date} BETWEEN first_day AND last_day
            AND (empty({screen_ids:Array(String)}) OR screen_id IN {screen_ids:Array(String)})
    ) AS s
    INNER JOIN offsets ON s.timezone = offsets.timezone
    LEFT JOIN (
        SELECT CAST(screen_id AS String) AS id,
               arraySort(row -> (row.1, -row.2), groupArray((
                   endsWith(day, 'day'), midnight + part[1], midnight + part[2] + 86400 * (part[2] < part[1]), part[3]
               ))) AS all_rows
        FROM (
            SELECT screen_id, day, arrayJoin(ranges) AS part, midnight
            FROM audience_terms(version = {version:UInt32}) AS given
            INNER JOIN (
                SELECT {day:Date} - 3 + arrayJoin(range(6)) AS local_day, toInt64(local_day) * 86400 AS midnight,
                       arrayJoin([toString(local_day), lower(dateName('weekday', local_day))]) AS called
            ) AS near ON given.day = near.called
            WHERE {day:Date} BETWEEN first_day AND last_day
                AND (empty({screen_ids:Array(String)}) OR screen_id IN {screen_ids:Array(String)})
                AND midnight + part[1] < (SELECT max(end_ms + offset_ms) FROM offsets) / 1000
                AND midnight + part[2] + 86400 * (part[2] < part[1]) > (SELECT min(start_ms + offset_ms) FROM offsets) / 1000
        )
        GROUP BY id
    ) AS covered ON s.screen_id = covered.id
)
ARRAY JOIN its_edges AS edge, its_values AS value
ORDER BY screen_id, from_ms;
