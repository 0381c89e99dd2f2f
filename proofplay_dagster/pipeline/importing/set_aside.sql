-- name: junk
SELECT toString(screen_id) AS screen_id, count() AS lines, sum(length(text)) AS bytes
FROM set_aside_lines
WHERE received_at >= fromUnixTimestamp64Milli({since_ms:Int64})
    AND reason = 'unreadable' AND (seq IS NULL OR length(text) >= {max_line_bytes:UInt32})
GROUP BY screen_id;
