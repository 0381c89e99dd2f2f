-- name: store
-- A span is crowded too where the batch's airings in its cell might overlap, or be overlapped by,
-- those of an earlier batch. An airing lasts an hour at most, so only the neighbouring hours matter.
-- The earlier airings' durations are not at hand, so they are given no tolerance.
INSERT INTO line_spans
    (hour, screen_id, batch, boot, first_seq, last_seq, first_start_ms, last_start_ms, last_end_ms, airings, source, crowded)
WITH cells AS (
    SELECT
        hour AS own_hour, screen_id, toUInt32(hour + arrayJoin([-1, 0, 1])) AS near_hour,
        first_start, last_start, last_end, clear_by
    FROM (
        SELECT hour, screen_id, min(first_start_ms) AS first_start, max(last_start_ms) AS last_start, max(last_end_ms) AS last_end,
            min(clear_by_ms) AS clear_by
        FROM new WHERE airings > 0 GROUP BY hour, screen_id
    )
)
SELECT
    hour, screen_id, {batch:UInt32}, boot, first_seq, last_seq, first_start_ms, last_start_ms, last_end_ms, airings,
    {source:String}, crowded OR (hour, screen_id) IN (
        SELECT c.own_hour, c.screen_id
        FROM line_spans AS s
        INNER JOIN cells AS c ON s.hour = c.near_hour AND s.screen_id = c.screen_id
        WHERE s.hour IN (SELECT toUInt32(hour + arrayJoin([-1, 0, 1])) FROM new) AND s.airings > 0 AND (
            (s.first_start_ms <= c.last_start AND c.clear_by < s.last_end_ms)
            OR (c.first_start <= s.last_start_ms AND s.first_start_ms < c.last_end)
        )
    )
FROM new;
