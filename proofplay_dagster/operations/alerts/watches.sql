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
    sumIf(set_aside, is_recent) - assumeNotNull((
        SELECT sum(line_count) FROM dismissed_set_aside_lines
        WHERE batch IN (SELECT batch FROM staged_batches WHERE staged_at > now() - INTERVAL 1 HOUR)
    )) AS lines,
    lines / greatest(sumIf(received, is_recent), 1) AS share,
    sumIf(set_aside, NOT is_recent) / greatest(sumIf(received, NOT is_recent), 1) AS usual_share
FROM staged_batches
WHERE staged_at > now() - INTERVAL 7 DAY AND batch NOT IN (SELECT batch FROM voided_batches);

-- name: shared_screens
-- The spans of the last two days' batches name the few hours of screens whose lines are worth reading.
WITH
    lately AS (
        SELECT hour, screen_id FROM line_spans
        WHERE crowded AND batch >= (SELECT minOrNull(batch) FROM raw_batches WHERE stored_at > now() - INTERVAL 2 DAY)
    ),
    cells AS (
        SELECT hour, screen_id FROM line_spans
        WHERE (hour, screen_id) IN lately AND source = 'player'
        GROUP BY hour, screen_id
        HAVING min(boot) != max(boot)
    ),
    boots AS (
        SELECT hour, screen_id, boot, min(toUnixTimestamp64Milli(started_at)) AS first, max(toUnixTimestamp64Milli(started_at)) AS last
        FROM plays
        WHERE (hour, screen_id) IN cells AND source = 'player' AND NOT $is_voided
        GROUP BY hour, screen_id, boot
        HAVING last - first >= {shared_ms:Int64}
    )
SELECT CAST(a.screen_id AS String) AS screen_id, arraySlice(arraySort(groupUniqArray(a.boot)), 1, 10) AS boots
FROM boots AS a INNER JOIN boots AS b ON a.hour = b.hour AND a.screen_id = b.screen_id
WHERE a.boot != b.boot AND least(a.last, b.last) - greatest(a.first, b.first) >= {shared_ms:Int64}
GROUP BY a.screen_id
ORDER BY screen_id;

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
