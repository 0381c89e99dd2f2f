-- name: superseded
SELECT r.table AS table, r.partition AS partition, formatDateTime(any(r.day), '%Y-%m') AS month
FROM (
    SELECT DISTINCT 'order_days' AS table, _partition_id AS partition, day, generation FROM order_days
    UNION ALL
    SELECT DISTINCT 'screen_days', _partition_id, day, generation FROM screen_days
    UNION ALL
    SELECT DISTINCT 'city_hours', _partition_id, day, generation FROM city_hours
) AS r
INNER JOIN (SELECT * FROM rollup_marks FINAL) AS m ON r.day = m.day
WHERE m.marked_at <= now() - {grace:UInt32}
GROUP BY table, partition
HAVING max(r.generation) < any(m.generation);

-- name: stored_builds
SELECT day, generation AS build FROM order_days WHERE day IN {days:Array(Date)}
UNION DISTINCT
SELECT day, generation FROM screen_days WHERE day IN {days:Array(Date)};

-- name: drop_partition
ALTER TABLE {table:Identifier} DROP PARTITION ID {partition:String};
