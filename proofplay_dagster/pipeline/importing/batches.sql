-- name: progress
-- The last step first, so that a batch never seems to be ahead of itself.
SELECT
    (SELECT max(batch) FROM loaded_batches) AS loaded,
    (SELECT max(batch) FROM staged_batches) AS staged,
    (SELECT max(batch) FROM raw_batches) AS stored;

-- name: counts
SELECT sum(received) AS received, sum(accepted) AS accepted, sum(duplicates) AS duplicates, sum(set_aside) AS set_aside
FROM staged_batches
WHERE batch IN (SELECT batch FROM wanted);

-- name: count_after
SELECT count() FROM {table:Identifier} WHERE batch > {batch:UInt32};

-- name: delete_after
ALTER TABLE {table:Identifier} DELETE WHERE batch > {batch:UInt32};
