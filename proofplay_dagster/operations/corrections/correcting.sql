-- name: touched
-- An airing may overlap one that starts as late as it ends. The gap map dates a set-aside line by its receipt.
WITH whole AS (SELECT first_batch FROM changed WHERE screen_id = '')
SELECT DISTINCT toDate(fromUnixTimestamp64Milli(arrayJoin(instants)), {zone:String}) AS day, CAST(id AS String) AS screen_id
FROM (
    SELECT screen_id AS id, [first_start_ms, last_end_ms] AS instants FROM line_spans WHERE batch IN (SELECT first_batch FROM whole)
    UNION ALL
    SELECT s.screen_id, [first_start_ms, last_end_ms]
    FROM line_spans AS s INNER JOIN changed AS v ON s.screen_id = v.screen_id
    WHERE s.screen_id IN (SELECT screen_id FROM changed) AND s.boot BETWEEN v.first_boot AND v.last_boot
        AND s.first_start_ms < v.end_ms AND v.start_ms <= s.last_start_ms AND s.batch BETWEEN v.first_batch AND v.last_batch
    UNION ALL
    SELECT screen_id, [toUnixTimestamp64Milli(received_at)] FROM set_aside_lines
    WHERE source = 'player' AND seq > 0
        AND (batch IN (SELECT first_batch FROM whole) OR screen_id IN (SELECT screen_id FROM changed WHERE NOT forgets))
);

-- name: lines
SELECT count() FROM (
    SELECT hour, screen_id, started_at, boot, clock_offset_ms, batch FROM plays
    UNION ALL
    SELECT hour, screen_id, started_at, boot, clock_offset_ms, batch FROM screen_events WHERE type != 'renumbered'
)
WHERE hour IN (SELECT toUInt32(toUInt32(toDate(day)) * 24 + arrayJoin(range(-24, 48))) FROM touched)
    AND screen_id IN (SELECT screen_id FROM touched) AND batch <= (SELECT max(batch) FROM loaded_batches) AND $is_covered;

-- name: offsets
SELECT
    CAST(p.screen_id AS String) AS screen_id, toString(p.boot) AS boot, clock_offset_ms AS offset_ms, count() AS airings,
    min(started_at) AS first_start, max(started_at) AS last_start
FROM (
    SELECT screen_id, boot, clock_offset_ms, started_at FROM plays
    WHERE if({screen_id:String} = '', hour > intDiv(toUnixTimestamp(now()), 3600) + 1, screen_id = {screen_id:String} AND clock_offset_ms != 0)
        AND batch <= (SELECT max(batch) FROM loaded_batches) AND NOT $is_voided
) AS p
GROUP BY p.screen_id, p.boot, clock_offset_ms
ORDER BY screen_id, first_start;
