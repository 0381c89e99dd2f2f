-- name: lines
SELECT
    screen_id, boot, seq, type, order_id, content_id,
    started_at AS start, addMilliseconds(started_at, duration_ms) AS end, duration_ms, clock_offset_ms,
    if(empty(l.uuid), NULL, toString(l.uuid)) AS uuid, source, received_at, batch, audience
FROM (
    SELECT hour, screen_id, boot, seq, type, order_id, content_id, started_at, duration_ms, clock_offset_ms, uuid, source, received_at, batch, audience
    FROM plays
    UNION ALL
    SELECT hour, screen_id, boot, seq, type, toLowCardinality(''), toLowCardinality(''), started_at, duration_ms, clock_offset_ms, uuid, source, received_at, batch, NULL
    FROM screen_events
    WHERE {events:Bool} AND type != {renumbered:String}
) AS l
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND batch <= {loaded:UInt32}
    AND toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
    AND NOT $is_voided
ORDER BY hour, screen_id, started_at, boot, seq;

-- name: hours
SELECT hour, sum(last_seq - first_seq + 1) AS lines
FROM line_spans
WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64}, 3600000)
GROUP BY hour
ORDER BY hour;
