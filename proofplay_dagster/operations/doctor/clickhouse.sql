-- name: user
SELECT currentUser();

-- name: now_ms
SELECT toUnixTimestamp64Milli(now64(3));

-- name: disks
SELECT name, free_space, total_space FROM system.disks WHERE NOT is_remote ORDER BY name;

-- name: replicas
SELECT
    (SELECT count() FROM system.clusters WHERE cluster = {cluster:String}) AS servers,
    count() AS tables, max(total_replicas) AS copies, min(active_replicas) AS active
FROM system.replicas WHERE database = {database:String};

-- name: removing_empty_parts
-- As the first release made them.
SELECT name FROM system.tables
WHERE database = {database:String} AND engine LIKE 'Replicated%' AND engine_full NOT LIKE '%remove_empty_parts = 0%'
ORDER BY name;
