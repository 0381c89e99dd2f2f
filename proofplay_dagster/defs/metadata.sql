-- name: row_count
SELECT count() FROM {table:Identifier};

-- name: summaries
SELECT
    day, toString(grain) AS name, count() AS `dagster/partition_row_count`,
    sum(plays) AS airings, sumIf(plays, reason = 'billable') AS billable_plays
FROM current_summaries WHERE day IN {days:Array(Date)} GROUP BY day, grain;
