-- name: received
SELECT day, groupUniqArray(batch) AS batches
FROM line_checksums
WHERE batch IN (
    SELECT batch FROM raw_batches
    WHERE toUnixTimestamp64Milli(first_received_at) < {end_ms:Int64} AND toUnixTimestamp64Milli(last_received_at) >= {start_ms:Int64}
)
GROUP BY day
ORDER BY day;

-- name: batches
-- A stored batch that the ledger of loads has lost gets -1, so that its lines are never taken for strays.
SELECT
    w.batch AS batch, if(l.batch = 0 AND r.batch != 0, -1, toInt64(l.lines)) AS loaded_lines, checksummed_lines,
    CAST(uploads > 0 AND kept = uploads, 'Bool') AS has_raw
FROM wanted AS w
LEFT JOIN (SELECT batch, plays + events AS lines FROM loaded_batches WHERE batch IN wanted) AS l ON w.batch = l.batch
LEFT JOIN (
    SELECT batch, sum(lines) AS checksummed_lines FROM line_checksums FINAL WHERE batch IN wanted GROUP BY batch
) AS c ON w.batch = c.batch
LEFT JOIN (SELECT batch, uploads FROM raw_batches WHERE batch IN wanted) AS r ON w.batch = r.batch
LEFT JOIN (SELECT batch, count() AS kept FROM raw_uploads WHERE batch IN wanted GROUP BY batch) AS u ON w.batch = u.batch
ORDER BY w.batch;

-- name: set_aside
SELECT upload, line_number FROM set_aside_lines WHERE batch = {batch:UInt32};

-- name: copies
-- A line that a correction took back, even for a while, was rightly accepted again.
SELECT max(batch) FROM (
    SELECT hour, screen_id, started_at, boot, seq, clock_offset_ms, batch FROM plays
    UNION ALL
    SELECT hour, screen_id, started_at, boot, seq, clock_offset_ms, batch FROM screen_events
)
WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64} - 1, 3600000)
    AND hour IN (SELECT intDiv(toUnixTimestamp64Milli(started_at), 3600000) FROM given)
    AND batch NOT IN {batches:Array(UInt32)} AND NOT $was_forgotten
    AND (screen_id, started_at, boot, seq, clock_offset_ms) IN (
        SELECT screen_id, started_at, boot, seq, clock_offset_ms FROM given WHERE NOT $was_forgotten
    );

-- name: count
SELECT count() FROM {table:Identifier}
WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64} - 1, 3600000)
    AND batch IN {batches:Array(UInt32)};

-- name: delete
ALTER TABLE {table:Identifier} DELETE
WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64} - 1, 3600000)
    AND toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
    AND batch IN {batches:Array(UInt32)};

-- name: widen_spans
-- The airings may now last longer, and a later batch must still see that it overlaps them.
ALTER TABLE line_spans UPDATE last_end_ms = greatest(last_end_ms, last_start_ms + {longest_ms:Int64})
WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64} - 1, 3600000)
    AND batch IN {batches:Array(UInt32)} AND airings > 0;
