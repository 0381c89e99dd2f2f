-- name: first_unsummarised_batch
SELECT coalesce(
    (SELECT minOrNull(loaded.batch)
     FROM (SELECT batch, arrayJoin(days) AS day FROM loaded_batches) AS loaded
     LEFT JOIN summary_marks AS marks USING day
     WHERE loaded.batch > marks.batch),
    (SELECT maxOrNull(batch) + 1 FROM loaded_batches),
    0);

-- name: aired
-- The first and last day with airings of each order, screen and pair asked about; an empty id is any.
-- The summaries answer for all but the newest batches, so few plays are read.
SELECT asked.1 AS asked_order, asked.2 AS asked_screen, min(first_day) AS since, max(last_day) AS until
FROM (
    SELECT CAST(order_id AS String) AS aired_order, CAST(screen_id AS String) AS aired_screen,
           min(day) AS first_day, max(day) AS last_day
    FROM (
        SELECT order_id, screen_id, day FROM daily_delivery
        UNION ALL
        SELECT order_id, screen_id, toDate(started_at, {zone:String}) AS day FROM plays
        WHERE batch >= {batch:UInt32}
    )
    WHERE order_id != '' AND (order_id IN (SELECT order_id FROM wanted WHERE order_id != '')
                              OR screen_id IN (SELECT screen_id FROM wanted WHERE order_id = ''))
    GROUP BY aired_order, aired_screen
)
ARRAY JOIN [(aired_order, aired_screen), (aired_order, ''), ('', aired_screen)] AS asked
WHERE asked IN (SELECT order_id, screen_id FROM wanted)
GROUP BY asked;

-- name: booked_places
SELECT DISTINCT named.1 AS name, named.2 AS word
FROM (SELECT DISTINCT venue, venue_type, city, tag FROM catalog_bookings WHERE version <= {version:UInt32})
ARRAY JOIN [('venue', toString(venue)), ('venue_type', toString(venue_type)), ('city', toString(city)), ('tag', toString(tag))] AS named
WHERE word != '';

-- name: first_lines
SELECT CAST(screen_id AS String) AS id, toDate(fromUnixTimestamp64Milli(min(first_start_ms)), {zone:String}) AS day
FROM line_spans WHERE screen_id IN (SELECT id FROM wanted)
GROUP BY screen_id;
