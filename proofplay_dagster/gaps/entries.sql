-- name: mark
SELECT max(last_seq) AS batch, max(end_ms) AS heard_ms FROM gap_map WHERE kind = 'mark';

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

-- name: of_boots
SELECT * FROM gap_map
WHERE kind IN {kinds:Array(String)} AND boot IN (SELECT boot FROM wanted)
    AND (screen_id, boot) IN (SELECT screen_id, boot FROM wanted);
