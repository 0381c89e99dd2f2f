-- name: lines
-- A message that could not be read has no lines, and junk that was only counted has no text.
WITH readable AS (SELECT * FROM ($chosen) WHERE reason != 'unreadable_message' AND text != ''
    AND ({owner:Nullable(String)} IS NULL OR splitByChar(';', text)[8] = {owner:Nullable(String)}))
SELECT
    batch AS from_batch, upload, line_number, toString(origin) AS origin, toString(source) AS source,
    toString(screen_id) AS screen_id, toUnixTimestamp64Milli(received_at) AS received_ms, text,
    toString(reading) AS reading, CAST(headers, 'Map(String, String)') AS headers, import_id,
    (SELECT count() FROM readable) AS chosen
FROM (SELECT * FROM readable ORDER BY batch, upload, line_number LIMIT {max_lines:UInt32}) AS oldest
LEFT JOIN (SELECT batch, import_id FROM raw_batches WHERE import_id > 0) AS imported USING batch
QUALIFY sum(length(text)) OVER (ORDER BY batch, upload, line_number) <= {max_bytes:UInt64}
ORDER BY batch, upload, line_number;

-- name: already_reprocessed
SELECT count() FROM reprocessed_lines
WHERE batch <= {batch:UInt32} AND batch NOT IN (SELECT batch FROM voided_batches)
    AND (from_batch, upload, line_number) IN (SELECT from_batch, upload, line_number FROM places);
