-- name: position
SELECT topic_id, next_offsets, fingerprints FROM raw_batches WHERE notEmpty(next_offsets) ORDER BY batch DESC LIMIT 1;

-- name: last_uploads
-- The last record that was read from each partition, found by the batch that first reached its offset.
WITH
    ledger AS (SELECT batch, next_offsets FROM raw_batches WHERE topic_id = {topic_id:String}),
    (SELECT argMax(next_offsets, batch) FROM ledger) AS reached,
    places AS (
        SELECT min(batch) AS batch, concat(toString(part), ':', toString(reached[part] - 1)) AS origin
        FROM ledger ARRAY JOIN mapKeys(next_offsets) AS part
        WHERE next_offsets[part] = reached[part]
        GROUP BY part
    )
SELECT toInt32(splitByChar(':', origin)[1]) AS partition, screen_id, toUnixTimestamp64Milli(received_at) AS received_ms, body
FROM raw_uploads
WHERE (batch, origin) IN (SELECT batch, origin FROM places);

-- name: earlier_receipt
SELECT max(toUnixTimestamp64Milli(first_received_at))
FROM (SELECT first_received_at FROM raw_batches WHERE topic_id != '' ORDER BY batch DESC LIMIT 1);

-- name: read
SELECT
    toString(source) AS source, origin, screen_id, toUnixTimestamp64Milli(received_at) AS received_ms,
    CAST(headers, 'Map(String, String)') AS headers, gzipped,
    if(upload IN (
        SELECT upload FROM set_aside_lines
        WHERE batch = {batch:UInt32} AND reason = 'import_failed' AND batch <= (SELECT max(batch) FROM staged_batches)
    ), NULL, raw.body) AS body
FROM raw_uploads AS raw
WHERE batch = {batch:UInt32}
ORDER BY upload;

-- name: last_receipt
SELECT toUnixTimestamp64Milli(max(last_received_at)) FROM raw_batches;

-- name: last_correction
SELECT max(batch) FROM corrections;
