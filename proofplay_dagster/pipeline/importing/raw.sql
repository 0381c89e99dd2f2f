-- name: position
SELECT topic_id, next_offsets FROM raw_batches WHERE notEmpty(next_offsets) ORDER BY batch DESC LIMIT 1;

-- name: read
SELECT
    toString(source) AS source, origin, screen_id, toUnixTimestamp64Milli(received_at) AS received_ms,
    CAST(headers, 'Map(String, String)') AS headers, gzipped, body
FROM raw_uploads
WHERE batch = {batch:UInt32}
ORDER BY upload;
