-- name: next_build
SELECT max(edition) + 1 FROM summaries WHERE day = {day:Date};

-- name: other_builds
SELECT DISTINCT _partition_id AS partition FROM summaries WHERE day = {day:Date} AND edition != {build:UInt32};

-- name: drop_partition
ALTER TABLE summaries DROP PARTITION ID {partition:String};

-- name: hours
SELECT hour FROM plays WHERE hour BETWEEN {first_hour:UInt32} - 1 AND {last_hour:UInt32} GROUP BY hour;

-- name: hour_cells
-- If any airing of a cell is overlapped by another, then some airing is by the one just before it. Each is packed
-- into one number, which sorts quickly: its start in the hour, and then its duration.
WITH
    toUnixTimestamp64Milli(started_at) AS start,
    arraySort(groupArray(bitShiftLeft(toUInt64(start - {hour:Int64} * 3600000), 32) + duration_ms)) AS packed,
    airing -> bitShiftRight(airing, 32) AS start_of
SELECT
    screen_id, any(p.hour) AS hour, count() AS airings, max(start + duration_ms) AS last_end_ms,
    min(start + least(intDiv(duration_ms, 3), {tolerance_ms:UInt32})) AS clear_by_ms,
    CAST(arrayExists(
        (earlier, later) -> start_of(later) = start_of(earlier)
            OR start_of(later) + least(intDiv(toUInt32(later), 3), {tolerance_ms:UInt32}) < start_of(earlier) + toUInt32(earlier),
        arrayPopBack(packed), arrayPopFront(packed)
    ), 'Bool') AS may_overlap
FROM plays AS p
WHERE p.hour = {hour:UInt32} AND batch <= {batch:UInt32}
GROUP BY screen_id;

-- name: changed_cells
-- The cells with new airings, and those to be judged `again` as a whole: that of a span whose airings may
-- overlap (`crowded`), the next one, which its last airing may reach into, and those of screens whose terms
-- have changed or that were corrected.
WITH
    batch > {after:UInt32} AS is_new,
    screen_id IN (
        SELECT screen_id FROM rejudged
        UNION ALL
        SELECT screen_id FROM corrected_days
        WHERE day BETWEEN {day:Date} AND {last_day:Date} AND batch > {after:UInt32} AND batch <= {batch:UInt32}
    ) OR (hour, screen_id) IN (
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

-- name: new_plays
SELECT hour, screen_id, order_id, content_id, type, source, started_at, duration_ms, logged_audience
FROM ($stored)
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND batch > {after:UInt32} AND batch <= {batch:UInt32};

-- name: new_airings
-- Those outside `cells`, which are known to overlap nothing.
SELECT screen_id, order_id, content_id, type, source, started_at, duration_ms, logged_audience, 0 AS earlier_end_ms
FROM ($plays)
WHERE toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
    AND (hour, screen_id) NOT IN (SELECT hour, screen_id FROM cells);

-- name: cell_plays
SELECT hour, screen_id, order_id, content_id, type, source, started_at, duration_ms, logged_audience, boot, seq
FROM ($stored)
WHERE hour BETWEEN {first_hour:UInt32} - 1 AND {last_hour:UInt32} AND batch <= {batch:UInt32}
    AND (hour, screen_id) IN (SELECT arrayJoin([toUInt32(hour - 1), hour]), screen_id FROM cells);

-- name: cell_airings
SELECT screen_id, order_id, content_id, type, source, started_at, duration_ms, logged_audience, earlier_end_ms
FROM ($plays)
WHERE toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
    AND (hour, screen_id) IN (SELECT hour, screen_id FROM cells);

-- name: totals
-- One pass for all three, by number: grouping by text costs twice as much. An `outcome` packs the item,
-- whether the audience is the default, and the reason, as a key of more than 16 bytes is slower too, and so is
-- each further sum. Windows are counted from the day's start, for zones that are 45 minutes off.
WITH
    (SELECT groupArray(toString(id)) FROM (SELECT order_id AS id FROM ($plays) GROUP BY id)) AS orders,
    (SELECT groupArray(toString(id)) FROM (SELECT screen_id AS id FROM ($plays) GROUP BY id)) AS screens,
    (SELECT groupArray(toString(id)) FROM (SELECT content_id AS id FROM ($plays) GROUP BY id)) AS contents,
    (id, ids) -> CAST(transform(id, ids, arrayEnumerate(ids), toUInt32(0)), 'UInt32') AS number_among
SELECT
    {day:Date} AS day,
    {build:UInt32} AS edition,
    {rules:UInt8} AS rules,
    toInt8(multiIf(grouping(window_number) = 1, 1, grouping(screen_number) = 1, 2, 3)) AS grain,
    orders[order_number] AS order_id, screens[screen_number] AS screen_id,
    toUInt32(if(grain = 1, 0, intDiv({start_ms:Int64}, 1000) + 600 * window_number)) AS window,
    contents[content_number] AS content_id,
    toInt8(greatest(bitAnd(outcome, 15), its_reason)) AS reason, (SELECT items FROM lookups)[bitShiftRight(outcome, 5)] AS item,
    {sign:Int8} * toInt64(count()) AS plays,
    {sign:Int8} * toInt64(sum(duration_ms)) AS airtime_ms,
    {sign:Int8} * toInt64(sumIf(its_frozen_ms, its_frozen_ms > 0)) AS frozen_ms,
    {sign:Int8} * sum(audience) AS impressions,
    plays * bitTest(outcome, 4) AS default_audience_plays
FROM (
    SELECT
        number_among(j.order_id, orders) AS order_number, number_among(j.screen_id, screens) AS screen_number,
        number_among(j.content_id, contents) AS content_number, duration_ms,
        toUInt8(j.reason) AS its_reason, toUInt32(best_candidate * 32 + default_audience * 16 + its_reason) AS outcome,
        j.frozen_ms AS its_frozen_ms, audience,
        intDiv(toUInt32(toUnixTimestamp64Milli(started_at) - {start_ms:Int64}), 600000) AS window_number
    FROM ($judged) AS j
)
GROUP BY GROUPING SETS (
    (order_number, screen_number, content_number, outcome),
    (order_number, window_number, content_number, outcome),
    (screen_number, window_number, its_reason)
);

-- name: insert_totals
INSERT INTO summaries ($columns)
SELECT $columns FROM (SELECT *, toUInt32(0) AS batch, toUInt32(0) AS catalog_version FROM ($totals))
UNION ALL
SELECT $columns FROM others;

-- name: has_voids
-- Withdrawn ones too. An airing of the hour before the day can overlap its first.
SELECT (SELECT count() FROM corrected_days WHERE day BETWEEN {day:Date} AND {last_day:Date})
    + (SELECT count() FROM voids WHERE NOT forgets AND start_ms < {end_ms:Int64} AND end_ms > {start_ms:Int64} - 3600000);

-- name: voided_totals
SELECT
    {day:Date} AS day, {build:UInt32} AS edition, {rules:UInt8} AS rules,
    toInt8(multiIf(grouping(window) = 1, 1, grouping(screen_id) = 1, 2, 3)) AS grain,
    order_id, screen_id, window, content_id, toInt8(12) AS reason,
    toInt64(sum(change)) AS plays, toInt64(sum(change * duration_ms)) AS airtime_ms
FROM (
    SELECT
        CAST(order_id AS String) AS order_id, CAST(id AS String) AS screen_id, CAST(content_id AS String) AS content_id,
        toUInt32(intDiv({start_ms:Int64}, 1000) + 600 * intDiv(began_ms - {start_ms:Int64}, 600000)) AS window, duration_ms, change
    FROM (
        SELECT
            order_id, screen_id AS id, content_id, toUnixTimestamp64Milli(started_at) AS began_ms, duration_ms,
            toInt8($is_voided) - toInt8(batch <= {after:UInt32} AND $was_voided) AS change
        FROM plays
        WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND batch <= {batch:UInt32}
            AND began_ms >= {start_ms:Int64} AND began_ms < {end_ms:Int64}
            AND screen_id IN (
                SELECT screen_id FROM corrected_days WHERE day = {day:Date} AND batch > {after:UInt32}
                UNION ALL
                SELECT screen_id FROM voids WHERE NOT forgets
            )
    )
    WHERE change != 0
)
GROUP BY GROUPING SETS ((order_id, screen_id, content_id), (order_id, window, content_id), (screen_id, window));

-- name: day_totals
SELECT sum(plays) AS airings, sumIf(plays, reason = 'billable') AS billable_plays FROM daily_delivery WHERE day = {day:Date};
