-- name: screens
-- A row for each period of each screen. `booking_hash` is equal for screens that every booking treats alike.
SELECT s.screen_id AS screen_id, greatest(s.first_day, {first:Date}) AS since, venue, venue_type, city, tags, timezone,
       if(weekly.seconds > 0, weekly.audience, toFloat64(s.audience)) AS audience,
       toBool($places) AS is_chosen,
       sipHash64(matched.places, if(s.screen_id IN (
           SELECT screen_id FROM booking_rules(version = {version:UInt32}) WHERE place = 0 AND last_day >= {first:Date}
       ), s.screen_id, '')) AS booking_hash
FROM screen_terms(version = {version:UInt32}) AS s
LEFT JOIN (
    SELECT screen_id AS id, first_day AS day, arraySort(groupUniqArray(place)) AS places
    FROM screen_places(version = {version:UInt32})
    WHERE place IN (SELECT place FROM booking_rules(version = {version:UInt32}))
    GROUP BY id, day
) AS matched ON s.screen_id = matched.id AND s.first_day = matched.day
LEFT JOIN (
    SELECT CAST(screen_id AS String) AS id, sum(part[2] - part[1] + 86400 * (part[2] < part[1]) AS length) AS seconds,
           sum(length * (part[3] / 1e6)) / seconds AS audience
    FROM audience_terms(version = {version:UInt32}) ARRAY JOIN ranges AS part
    WHERE endsWith(day, 'day') AND first_day <= {last:Date} AND last_day >= {first:Date}
    GROUP BY id
) AS weekly ON s.screen_id = weekly.id
WHERE s.first_day <= {last:Date} AND s.last_day >= {first:Date};

-- name: bookings
-- Days are counted from `first`, and `until` is the day after the last.
SELECT i.number AS number, s.kind AS kind,
       greatest(dateDiff('day', {first:Date}, b.first_day), i.since, s.since) AS since,
       least(dateDiff('day', {first:Date}, b.last_day) + 1, i.until, s.until) AS until
FROM (
    SELECT * FROM booking_terms(version = {version:UInt32})
    WHERE screen_id IN (SELECT screen_id FROM samples) AND order_id IN (SELECT order_id FROM items)
        AND first_day <= {last:Date} AND last_day >= {first:Date}
) AS b
INNER JOIN items AS i ON b.order_id = i.order_id
INNER JOIN samples AS s ON b.screen_id = s.screen_id
WHERE (b.item = 0 OR b.item = i.item) AND since < until;
