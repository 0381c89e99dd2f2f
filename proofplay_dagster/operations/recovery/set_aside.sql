-- name: chosen
SELECT * FROM open_set_aside_lines
WHERE ({reason:Nullable(String)} IS NULL OR reason = {reason:Nullable(String)})
    AND ({screen_id:Nullable(String)} IS NULL OR screen_id = {screen_id:Nullable(String)})
    AND ({boot:Nullable(UInt64)} IS NULL OR boot = {boot:Nullable(UInt64)})
    AND toUnixTimestamp64Milli(received_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(received_at) < {end_ms:Int64};

-- name: totals
SELECT reason, screen_id, sum(line_count) AS lines, min(received_at) AS first_received, max(received_at) AS last_received
FROM ($chosen)
GROUP BY reason, screen_id
ORDER BY lines DESC, reason, screen_id;

-- name: lines
SELECT received_at, screen_id, reason, origin, batch, upload, line_number, line_count, hex(substring(c.text, 1, {shown:UInt32})) AS text
FROM ($chosen) AS c
ORDER BY batch DESC, upload DESC, line_number
LIMIT {limit:UInt32};
