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
