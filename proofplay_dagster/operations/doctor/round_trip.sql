-- name: drop
DROP DATABASE IF EXISTS {name:Identifier} $on_cluster SYNC;

-- name: counted
SELECT (SELECT count() FROM plays) AS stored, (SELECT sum(plays) FROM daily_delivery) AS summarized;

-- name: rows
SELECT
    (SELECT count() FROM source_zones) AS zones, (SELECT count() FROM plays) AS plays,
    (SELECT count() FROM raw_batches) AS batches;

-- name: late_insert
INSERT INTO source_zones (screen_id, timezone) SELECT 'late', 'UTC';

-- name: late_deletion
ALTER TABLE plays DELETE WHERE seq > 1;

-- name: late_drop
ALTER TABLE raw_batches DROP PARTITION ID 'all';
