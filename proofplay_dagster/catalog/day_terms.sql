-- name: orders
-- Every query here gives its rows once for each of the `days`, which it calls `on_day`.
SELECT arrayJoin({days:Array(Date)}) AS on_day, order_id FROM order_terms(version = {version:UInt32})
WHERE on_day BETWEEN first_day AND last_day
ORDER BY on_day, order_id;

-- name: items
SELECT on_day, order_id, item, spot_ms, needs_booking, has_own_bookings,
       arrayDistinct(arrayFilter((place, its) -> its = 0 OR its = item, booked.1, booked.2)) AS places,
       toBool(hasAny(with_creatives, [item, 0])) AS has_creatives,
       weekdays, from_s, until_s,
       toUInt64(if((weekdays, from_s, until_s) = (127, 0, 86400), 0, (weekdays * 100000 + from_s) * 100000 + until_s)) AS daypart
FROM (
    SELECT arrayJoin({days:Array(Date)}) AS on_day, order_id, item, spot_ms, needs_booking, has_own_bookings, weekdays, from_s, until_s
    FROM item_terms(version = {version:UInt32})
    WHERE on_day BETWEEN greatest(first_day, starts_on) AND least(last_day, flies_until)
) AS items
LEFT JOIN (
    SELECT arrayJoin({days:Array(Date)}) AS on_day, order_id, groupArrayIf((place, item), place != 0) AS booked, groupUniqArrayIf(item, place = 0) AS with_creatives
    FROM (
        SELECT CAST(order_id AS String) AS order_id, item, place, first_day, last_day
        FROM booking_rules(version = {version:UInt32}) WHERE place != 0
        UNION ALL
        SELECT order_id, item, 0, first_day, last_day FROM creative_terms(version = {version:UInt32})
    )
    WHERE on_day BETWEEN first_day AND last_day
    GROUP BY on_day, order_id
) AS listed USING (on_day, order_id)
ORDER BY on_day, order_id, item;

-- name: bookings
SELECT arrayJoin({days:Array(Date)}) AS on_day, CAST(order_id AS String) AS order_id, item, CAST(screen_id AS String) AS screen_id
FROM (
    SELECT order_id, item, screen_id, first_day, last_day FROM booking_rules(version = {version:UInt32})
    WHERE place = 0 AND order_id IN (SELECT order_id FROM flying)
        AND (empty({screen_ids:Array(String)}) OR screen_id IN {screen_ids:Array(String)})
)
WHERE on_day BETWEEN first_day AND last_day;

-- name: creatives
-- An item's own row for a content wins over its order's.
SELECT arrayJoin({days:Array(Date)}) AS on_day, i.order_id AS order_id, i.item AS item, c.content_id AS content_id,
       argMax(if(c.spot_ms = 0, i.spot_ms, c.spot_ms), c.item) AS spot_ms, toBool(max(c.item) > 0) AS is_own
FROM item_terms(version = {version:UInt32}) AS i
INNER JOIN creative_terms(version = {version:UInt32}) AS c ON i.order_id = c.order_id
WHERE (c.item = 0 OR c.item = i.item)
    AND on_day BETWEEN greatest(i.first_day, c.first_day, i.starts_on) AND least(i.last_day, c.last_day, i.flies_until)
GROUP BY on_day, i.order_id, i.item, c.content_id;

-- name: screens
SELECT on_day, screen_id, opens_ms, closes_ms, timezone, places, usual AS audience, audience_varies
FROM (
    SELECT arrayJoin({days:Array(Date)}) AS on_day, screen_id, timezone, usual, audience_varies
    FROM (
        SELECT screen_id, first_day, last_day, timezone, if(has_audience, toInt64(toDecimal128(audience, 6) * 1000000), -1) AS usual,
               toBool(notEmpty(hourly_audience) OR screen_id IN (SELECT screen_id FROM catalog_audience)) AS audience_varies
        FROM screen_terms(version = {version:UInt32})
        WHERE empty({screen_ids:Array(String)}) OR screen_id IN {screen_ids:Array(String)}
    )
    WHERE on_day BETWEEN first_day AND last_day
) AS listed
INNER JOIN (SELECT toDate(day) AS on_day, screen_id, opens_ms, closes_ms FROM hours) AS open USING (on_day, screen_id)
LEFT JOIN (
    SELECT arrayJoin({days:Array(Date)}) AS on_day, screen_id, groupUniqArray(place) AS places FROM screen_places(version = {version:UInt32})
    WHERE on_day BETWEEN first_day AND last_day
        AND (empty({screen_ids:Array(String)}) OR screen_id IN {screen_ids:Array(String)})
    GROUP BY on_day, screen_id
) AS matched USING (on_day, screen_id)
ORDER BY on_day, screen_id;

-- name: audiences
-- Times here are seconds of the screen's local clock since 1970-01-01, which was a Thursday. A screen's
-- audience can change at each `edge`. Of the rows that cover one, a date's comes before a weekday's.
WITH
    intDiv(start_ms + offset_ms, 1000) AS first_s,
    intDiv(end_ms + offset_ms, 1000) AS end_s,
    intDiv(first_s, 3600) AS first_hour,
    if(empty(hourly_audience), [], arrayMap(hour -> toInt64(hour * 3600), range(first_hour + 1, intDiv(end_s, 3600) + 1))) AS hours,
    arraySlice(arrayConcat(hourly_audience, arraySlice(hourly_audience, 1, 26)), (first_hour + 72) % 168 + 1, 26) AS by_hour,
    arrayFilter(row -> row.2 < end_s AND row.3 > first_s, all_rows) AS rows,
    arrayCompact(arraySort(arrayFilter(edge -> first_s <= edge AND edge < end_s, arrayConcat([first_s], hours, rows.2, rows.3)))) AS edges,
    arrayMap(edge -> arrayFirstIndex(row -> row.2 <= edge AND edge < row.3, rows), edges) AS covering,
    arrayMap((edge, n) -> multiIf(n > 0, rows[n].4, notEmpty(by_hour), by_hour[intDiv(edge, 3600) - first_hour + 1], usual), edges, covering) AS values
SELECT its_day AS on_day, screen_id, arrayMap(edge -> edge * 1000 - offset_ms, its_edges) AS from_ms, its_values AS audience
FROM (
    SELECT toDate(offsets.day) AS its_day, s.screen_id AS screen_id, edges AS its_edges, values AS its_values, offset_ms
    FROM (
        SELECT screen_id, first_day, last_day, timezone, hourly_audience,
               if(has_audience, toInt64(toDecimal128(audience, 6) * 1000000), -1) AS usual
        FROM screen_terms(version = {version:UInt32})
        WHERE empty({screen_ids:Array(String)}) OR screen_id IN {screen_ids:Array(String)}
    ) AS s
    INNER JOIN offsets ON s.timezone = offsets.timezone
    LEFT JOIN (
        SELECT network_day, CAST(screen_id AS String) AS id,
               arraySort(row -> (row.1, -row.2), groupArray((
                   endsWith(day, 'day'), midnight + part[1], midnight + part[2] + 86400 * (part[2] < part[1]), part[3]
               ))) AS all_rows
        FROM (
            SELECT network_day, screen_id, given.day AS day, arrayJoin(ranges) AS part, midnight
            FROM audience_terms(version = {version:UInt32}) AS given
            INNER JOIN (
                SELECT day AS network_day, min(start_ms + offset_ms) / 1000 AS earliest_s, max(end_ms + offset_ms) / 1000 AS latest_s,
                       network_day - 3 + arrayJoin(range(6)) AS local_day, toInt64(local_day) * 86400 AS midnight,
                       arrayJoin([toString(local_day), lower(dateName('weekday', local_day))]) AS called
                FROM offsets GROUP BY day
            ) AS near ON given.day = near.called
            WHERE network_day BETWEEN first_day AND last_day
                AND (empty({screen_ids:Array(String)}) OR screen_id IN {screen_ids:Array(String)})
                AND midnight + part[1] < latest_s AND midnight + part[2] + 86400 * (part[2] < part[1]) > earliest_s
        )
        GROUP BY network_day, id
    ) AS covered ON s.screen_id = covered.id AND offsets.day = covered.network_day
    WHERE offsets.day BETWEEN first_day AND last_day
)
ORDER BY on_day, screen_id, from_ms[1];
