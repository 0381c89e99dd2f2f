-- name: watermark
SELECT max(last_seq) AS batch, max(end_ms) AS heard_ms, max(first_seq) + 1 AS rules FROM gap_map WHERE kind = 'mark';

-- name: dark_since
SELECT toString(screen_id) AS id, min(start_ms) AS since_ms FROM gap_map WHERE kind = 'dark' AND day = {no_day:UInt16} GROUP BY id;

-- name: since
-- The few screens that are far behind are read apart, so that they don't bring the others' history along.
WITH (SELECT toInt32(quantileExact(0.05)(first_day)) FROM wanted) AS usual
SELECT m.* FROM (
    SELECT * FROM gap_map WHERE kind IN {kinds:Array(String)} AND day >= usual AND screen_id IN (SELECT id FROM wanted)
    UNION ALL
    SELECT * FROM gap_map
    WHERE kind IN {kinds:Array(String)} AND day < usual AND day >= (SELECT min(first_day) FROM wanted)
        AND screen_id IN (SELECT id FROM wanted WHERE first_day < usual)
) AS m
INNER JOIN wanted AS w ON m.screen_id = w.id
WHERE m.day >= w.first_day;

-- name: last_aired
SELECT id, max(day) AS last_day
FROM (
    SELECT day, screen_id FROM gap_map
    WHERE kind = 'aired' AND screen_id IN (SELECT id FROM wanted) AND day IN (
        SELECT toUInt16(arrayJoin(range(greatest(first_day - {reach:Int32}, 0), first_day)))
        FROM (SELECT DISTINCT first_day FROM wanted))
) AS m
INNER JOIN wanted AS w ON m.screen_id = w.id
WHERE day < first_day AND day >= first_day - {reach:Int32}
GROUP BY id;

-- name: numbered_runs
SELECT * FROM gap_map
WHERE kind = 'numbered' AND boot IN (SELECT boot FROM wanted)
    AND (screen_id, boot) IN (SELECT screen_id, boot FROM wanted);

-- name: earliest_holes
-- Set-aside lines have no time to go by, so their seq lead to their gaps. An accepted line's time does,
-- unless it was held for its clock.
SELECT w.screen_id AS id, min(m.start_ms) AS first_ms
FROM (
    SELECT kind, CAST(screen_id AS String) AS screen_id, boot, first_seq, last_seq, start_ms FROM gap_map
    WHERE kind IN ('lost', 'lost_start', 'held', 'power_cut') AND boot IN (SELECT boot FROM wanted)
        AND (kind = 'held' OR boot IN (SELECT boot FROM wanted WHERE kind = 'set_aside'))
) AS m
INNER JOIN (
    SELECT screen_id, boot, kind = 'set_aside' AS is_set_aside, min(first_seq) AS lowest, max(last_seq) AS highest
    FROM wanted
    GROUP BY screen_id, boot, is_set_aside
) AS w ON m.screen_id = w.screen_id AND m.boot = w.boot
WHERE (is_set_aside OR m.kind = 'held') AND lowest <= m.last_seq AND m.first_seq <= highest
GROUP BY id;
