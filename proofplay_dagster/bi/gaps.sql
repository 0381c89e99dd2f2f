-- name: inputs
SELECT toString((countIf(kind != 'mark'), sumIf(cityHash64(*), kind != 'mark'), (SELECT count() FROM corrections))) AS entries,
    maxIf(end_ms, kind = 'mark') AS heard_ms
FROM ($stored);

-- name: write
INSERT INTO $data.gaps
SELECT
    g.day, screen_id, venue, venue_type, city, kind, fromUnixTimestamp64Milli(start_ms), fromUnixTimestamp64Milli(end_ms),
    open_ms, nullIf(lines, 0), {build:UInt64}
FROM (SELECT * REPLACE (toDate(day) AS day) FROM by_day) AS g
LEFT JOIN (
    SELECT screen_id AS id, first_day, last_day, venue, venue_type, city FROM screen_terms(version = {version:UInt32})
) AS s ON g.screen_id = s.id AND g.day >= s.first_day AND g.day <= s.last_day;
