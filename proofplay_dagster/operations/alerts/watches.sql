-- name: disks
SELECT name, free_space, total_space FROM system.disks WHERE NOT is_remote;

-- name: losses
SELECT batch, toString(incident) AS incident, toInt64(arraySum(hole -> hole.last_offset - hole.first_offset + 1, holes)) AS expired
FROM raw_batches
WHERE stored_at > now() - INTERVAL 3 DAY AND (incident != '' OR expired > 0)
ORDER BY batch;

-- name: set_aside
WITH staged_at > now() - INTERVAL 1 HOUR AS is_recent
SELECT
    sumIf(set_aside, is_recent) AS lines,
    lines / greatest(sumIf(received, is_recent), 1) AS share,
    sumIf(set_aside, NOT is_recent) / greatest(sumIf(received, NOT is_recent), 1) AS usual_share
FROM staged_batches
WHERE staged_at > now() - INTERVAL 7 DAY;

-- name: failed_uploads
SELECT count() FROM open_set_aside_lines WHERE reason = 'import_failed';

-- name: missing_uploads
-- By the tally in RabbitMQ's message ids: `began_ms.series.confirmed.random`.
SELECT sum(greatest(due - stored, 0))
FROM (
    SELECT toInt64(max(toUInt32OrZero(fields[3]))) + 1 AS due, toInt64(count()) AS stored
    FROM (
        SELECT splitByChar('.', substring(origin, length('rabbitmq:') + 1)) AS fields
        FROM raw_uploads
        WHERE startsWith(origin, 'rabbitmq:') AND screen_id != '' AND batch >= (
            SELECT minOrNull(batch) FROM raw_batches WHERE topic_id = 'rabbitmq' AND stored_at > now() - INTERVAL 8 DAY
        )
    )
    WHERE length(fields) = 4 AND toInt64OrZero(fields[1]) > toUnixTimestamp64Milli(now64(3) - INTERVAL 7 DAY)
    GROUP BY fields[2]
);
