-- name: received_through
WITH
    (SELECT max(batch) FROM loaded_batches) AS loaded,
    (
        SELECT minOrNull(l.batch)
        FROM (SELECT batch, arrayJoin(days) AS day FROM loaded_batches) AS l
        LEFT JOIN summary_marks AS m USING day
        WHERE l.batch > m.batch
    ) AS first_unsummarized
SELECT
    toUnixTimestamp64Milli(maxIf(last_received_at, batch <= loaded)) AS imported,
    toUnixTimestamp64Milli(maxIf(last_received_at, batch < coalesce(first_unsummarized, loaded + 1))) AS summarized
FROM raw_batches;
