-- name: placed_otherwise
-- The screens whose places two versions of the catalogue give differently, on each of some days.
SELECT DISTINCT day, screen_id FROM (
    SELECT arrayJoin({days:Array(Date)}) AS day, screen_id
    FROM (
        SELECT screen_id, first_day, last_day, venue, venue_type, city, sum(copies) AS copies_left
        FROM (
            SELECT screen_id, first_day, last_day, venue, venue_type, city, -1 AS copies FROM screen_terms(version = {old:UInt32})
            UNION ALL
            SELECT screen_id, first_day, last_day, venue, venue_type, city, 1 FROM screen_terms(version = {new:UInt32})
        )
        GROUP BY ALL HAVING copies_left != 0
    )
    WHERE day BETWEEN first_day AND last_day
    GROUP BY day, screen_id, venue, venue_type, city HAVING sum(copies_left) != 0
);

-- name: is_corrected
SELECT count() FROM corrected_days WHERE day = {day:Date} AND batch > {after:UInt32} AND batch <= {batch:UInt32};

-- name: plays
SELECT hour, screen_id, order_id, content_id, type, source, started_at, duration_ms, logged_audience, boot, seq, received_at,
    clock_offset_ms, batch
FROM ($stored)
WHERE hour BETWEEN {first_hour:UInt32} - 1 AND {last_hour:UInt32} AND batch <= {batch:UInt32}
    AND (hour, screen_id) IN (SELECT arrayJoin([toUInt32(hour - 1), hour]), screen_id FROM cells);

-- name: airings
SELECT * FROM ($plays)
WHERE toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
    AND (hour, screen_id) IN (SELECT hour, screen_id FROM cells);

-- name: write
INSERT INTO $data.airings_draft
SELECT
    {day:Date}, started_at, duration_ms, j.screen_id, venue, venue_type, city, order_id, item, content_id, type,
    {reasons:Array(String)}[reason + 1], audience, boot, seq, source, received_at, clock_offset_ms, batch, {build:UInt64}
FROM ($judged) AS j
LEFT JOIN (
    SELECT toLowCardinality(screen_id) AS id, toLowCardinality(s.venue) AS venue, toLowCardinality(s.venue_type) AS venue_type,
        toLowCardinality(s.city) AS city
    FROM screen_terms(version = {places_version:UInt32}) AS s WHERE {day:Date} BETWEEN first_day AND last_day
) AS places ON j.screen_id = places.id;

-- name: clear_draft
ALTER TABLE $data.airings_draft DROP PARTITION $day SETTINGS max_partition_size_to_drop = 0;

-- name: drafted
SELECT DISTINCT day FROM $data.airings_draft;

-- name: add_draft
ALTER TABLE $data.airings ATTACH PARTITION $day FROM $data.airings_draft;

-- name: replace_with_draft
ALTER TABLE $data.airings REPLACE PARTITION $day FROM $data.airings_draft;

-- name: drop_day
ALTER TABLE $data.airings DROP PARTITION $day SETTINGS max_partition_size_to_drop = 0;

-- name: hours
SELECT intDiv(toUnixTimestamp64Milli(started_at), 3600000) AS hour, max(build) AS build
FROM $data.airings WHERE day = {day:Date} GROUP BY hour ORDER BY hour;
