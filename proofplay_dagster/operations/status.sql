-- name: progress
WITH (SELECT max(batch) FROM loaded_batches) AS loaded
SELECT
    toUnixTimestamp64Milli(maxIf(last_received_at, topic_id != '' AND uploads > 0)) AS last_upload_ms,
    toUnixTimestamp64Milli(minIf(stored_at, batch > loaded)) AS unloaded_ms,
    (
        SELECT toUnixTimestamp64Milli(min(loaded_at))
        FROM (SELECT batch, loaded_at, arrayJoin(days) AS day FROM loaded_batches) AS l
        LEFT JOIN summary_marks AS m USING day
        WHERE l.batch > m.batch
    ) AS unsummarized_ms
FROM raw_batches;
