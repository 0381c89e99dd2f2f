-- name: next_edition
SELECT max(edition) + 1 FROM summaries WHERE day = {day:Date};

-- name: other_editions
SELECT DISTINCT _partition_id AS partition FROM summaries WHERE day = {day:Date} AND edition != {edition:UInt32};

-- name: drop_partition
ALTER TABLE summaries DROP PARTITION ID {partition:String};

-- name: all_cells
SELECT screen_id, hour, count() AS airings
FROM plays
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND batch <= {batch:UInt32}
GROUP BY screen_id, hour
ORDER BY screen_id, hour;

-- name: changed_cells
-- The cells with new airings, and those to be judged `again` as a whole: a crowded span's own and
-- the next, which its last airing may reach into, and those of screens whose terms have changed.
WITH
    batch > {after:UInt32} AS is_new,
    screen_id IN (SELECT screen_id FROM rejudged) OR (hour, screen_id) IN (
        SELECT arrayJoin([hour, toUInt32(hour + 1)]), screen_id
        FROM line_spans
        WHERE crowded AND hour BETWEEN {first_hour:UInt32} - 1 AND {last_hour:UInt32}
            AND batch > {after:UInt32} AND batch <= {batch:UInt32}
    ) AS is_again
SELECT screen_id, hour, CAST(any(is_again), 'Bool') AS again, sum(s.airings) AS airings, sumIf(s.airings, is_new) AS new_airings
FROM line_spans AS s
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND batch <= {batch:UInt32}
    AND s.airings > 0 AND (is_new OR is_again)
GROUP BY screen_id, hour
ORDER BY screen_id, hour;

-- name: new_airings
-- Those outside `cells`, which are known to overlap nothing.
SELECT screen_id, order_id, content_id, type, source, started_at, duration_ms, 0 AS earlier_end_ms
FROM plays
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32}
    AND batch > {after:UInt32} AND batch <= {batch:UInt32}
    AND toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
    AND (hour, screen_id) NOT IN (SELECT hour, screen_id FROM cells);

-- name: cell_plays
SELECT hour, screen_id, order_id, content_id, type, source, started_at, duration_ms, boot, seq
FROM plays
WHERE hour BETWEEN {first_hour:UInt32} - 1 AND {last_hour:UInt32} AND batch <= {batch:UInt32}
    AND (hour, screen_id) IN (SELECT arrayJoin([toUInt32(hour - 1), hour]), screen_id FROM cells);

-- name: cell_airings
SELECT screen_id, order_id, content_id, type, source, started_at, duration_ms, earlier_end_ms
FROM ($plays)
WHERE toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
    AND (hour, screen_id) IN (SELECT hour, screen_id FROM cells);

-- name: totals
-- One pass for all three. Windows are counted from the day's start, for zones that are 45 minutes off.
SELECT
    {day:Date} AS day,
    {edition:UInt32} AS edition,
    toInt8(multiIf(grouping(window) = 1, 1, grouping(screen_id) = 1, 2, 3)) AS grain,
    order_id, screen_id, window, content_id, reason,
    {sign:Int8} * toInt64(count()) AS plays,
    {sign:Int8} * toInt64(sum(duration_ms)) AS airtime_ms
FROM (
    SELECT
        order_id, screen_id, content_id, reason, duration_ms,
        toUInt32(intDiv({start_ms:Int64}, 1000) + 600 * intDiv(toUnixTimestamp64Milli(started_at) - {start_ms:Int64}, 600000)) AS window
    FROM ($judged)
)
GROUP BY GROUPING SETS (
    (order_id, screen_id, content_id, reason),
    (order_id, window, content_id, reason),
    (screen_id, window, reason)
);
