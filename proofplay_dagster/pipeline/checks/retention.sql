-- name: expired
SELECT _partition_id AS partition
FROM {table:Identifier}
WHERE _partition_value.1 < toDate({first_kept:UInt16})
GROUP BY partition
HAVING max(batch) <= {loaded:UInt32};

-- name: drop
ALTER TABLE {table:Identifier} DROP PARTITION ID {partition:String};

-- name: believable_ms
SELECT coalesce((minOrNull(day) + 3) * 86400000, {now_ms:Int64})
FROM (
    SELECT DISTINCT intDiv(toUnixTimestamp64Milli(stored_at), 86400000) AS day
    FROM raw_batches WHERE day <= intDiv({now_ms:Int64}, 86400000) ORDER BY day DESC LIMIT 3
);
