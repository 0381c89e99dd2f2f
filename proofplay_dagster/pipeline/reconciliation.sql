-- name: rows
SELECT
    (SELECT count() FROM plays WHERE batch BETWEEN {first:UInt32} AND {last:UInt32})
        + (
            SELECT count() FROM screen_events
            WHERE batch BETWEEN {first:UInt32} AND {last:UInt32} AND type != {renumbered:String}
        ) AS accepted,
    (SELECT count() FROM set_aside_lines WHERE batch BETWEEN {first:UInt32} AND {last:UInt32}) AS set_aside;

-- name: totals
SELECT 'plays' AS name, toInt64(count()) AS airings, toInt64(sum(duration_ms)) AS ms
FROM plays
WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64}, 3600000)
    AND toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
    AND batch <= (SELECT max(batch) FROM summary_marks WHERE day = {day:Date})
UNION ALL
SELECT toString(grain), sum(plays), sum(airtime_ms) FROM current_summaries WHERE day = {day:Date} GROUP BY grain;

-- name: summarized_days
SELECT day FROM summary_marks ORDER BY day;
