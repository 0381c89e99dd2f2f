-- name: stored
-- One query, so that the mark and the gaps are of one moment. Every screen in the map has a silence without end.
SELECT CAST(kind AS String) AS kind, CAST(screen_id AS String) AS screen_id, start_ms, end_ms, lines, shut_down, received_ms, last_received_ms
FROM gap_map
WHERE (
        (kind = 'outage' AND day = 0)
        OR (kind IN ('mark', 'silent') AND day = {no_day:UInt16})
        OR (kind IN {kinds:Array(String)} AND day >= {first_day:UInt16} AND start_ms < {end_ms:Int64} AND end_ms >= {start_ms:Int64})
    )
    AND (empty({screens:Array(String)}) OR screen_id = '' OR screen_id IN {screens:Array(String)});

-- name: screens
SELECT screen_id, venue, city
FROM (
    SELECT screen_id, argMax(venue, first_day) AS venue, argMax(city, first_day) AS city
    FROM screen_terms(version = {version:UInt32})
    WHERE first_day <= {last:Date} AND last_day >= {first:Date}
        AND (empty({screens:Array(String)}) OR screen_id IN {screens:Array(String)})
    GROUP BY screen_id
)
WHERE $places;
