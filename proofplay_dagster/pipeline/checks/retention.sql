-- name: expired
SELECT _partition_id AS partition
FROM {table:Identifier}
WHERE _partition_value.1 < toDate({first_kept:UInt16})
GROUP BY partition
HAVING max(batch) <= {loaded:UInt32};

-- name: drop
ALTER TABLE {table:Identifier} DROP PARTITION ID {partition:String};
