-- name: airings
-- Those that were not billable, by screen where the fault is the screen's, and the billable ones of silent screens.
-- By the month's last terms. A screen that the catalogue lacks has an audience of 1.
SELECT
    toString(d.reason) AS verdict,
    CAST(if(d.reason IN ('billable', 'unknown_screen', 'closed_hours', 'overlap'), d.screen_id, d.order_id) AS String) AS id,
    sum(d.plays) AS airings,
    sum(d.plays * (r.per_play + toDecimal128(r.per_impression * if(s.known, s.audience, 1), 9))) AS worth
FROM (
    SELECT order_id, screen_id, reason, sum(plays) AS plays FROM daily_delivery
    WHERE day BETWEEN {first:Date} AND {last:Date} AND order_id != ''
        AND (reason != 'billable' OR screen_id IN (SELECT screen_id FROM silent))
    GROUP BY order_id, screen_id, reason
) AS d
LEFT ANY JOIN (SELECT id AS rated, per_play, per_impression FROM rates) AS r ON d.order_id = r.rated
LEFT ANY JOIN (
    SELECT screen_id AS listed, argMax(audience, first_day) AS audience, true AS known
    FROM screen_terms(version = {version:UInt32}) WHERE first_day <= {last:Date} GROUP BY screen_id
) AS s ON d.screen_id = s.listed
GROUP BY verdict, id
HAVING airings != 0
ORDER BY airings DESC, id;

-- name: earned
SELECT sum(d.plays * r.per_play + toDecimal128(toDecimal256(d.impressions, 6) * r.per_impression, 9))
FROM (SELECT order_id, sum(plays) AS plays, sum(impressions) AS impressions FROM ($days) WHERE day >= {first:Date} GROUP BY order_id) AS d
INNER JOIN rates AS r ON d.order_id = r.id;

-- name: all_airings
SELECT sum(plays) FROM daily_delivery WHERE day BETWEEN {first:Date} AND {last:Date};

-- name: uploads
WITH (SELECT max(batch) FROM loaded_batches) AS loaded
SELECT
    sumIf(uploads, batch > loaded) AS unfinished,
    sumIf(uploads, batch <= loaded) AS finished,
    (SELECT sum(received) FROM staged_batches WHERE batch <= loaded) AS lines
FROM raw_batches;

-- name: not_summarized
SELECT sum(s.airings)
FROM (
    SELECT toDate(fromUnixTimestamp64Milli(first_start_ms), {zone:String}) AS day, batch, sum(airings) AS airings
    FROM line_spans
    WHERE hour >= {first_hour:UInt32} AND day IN {days:Array(Date)}
    GROUP BY day, batch
) AS s
LEFT JOIN summary_marks AS m USING day
WHERE s.batch > m.batch;

-- name: last_heard
SELECT CAST(screen_id AS String) AS id, max(last_end_ms) AS until_ms
FROM line_spans
WHERE hour >= {first_hour:UInt32} AND hour < {end_hour:UInt32} AND (NOT {narrowed:Bool} OR screen_id IN (SELECT screen_id FROM wanted))
GROUP BY screen_id;

-- name: set_aside
-- Any that came since the month began could be of it, unless it tells of a believable later start.
-- Copies of a line count once toward the money, and events and house content not at all.
SELECT
    reason, sum(copies) AS lines, topK({named:UInt8})(screen_id) AS screens,
    countIf(NOT is_readable) AS unreadable,
    sumIf(r.per_play + toDecimal128(r.per_impression * if(a.known, a.audience, 1), 9), is_play) AS worth
FROM (
    WITH
        splitByChar(';', s.text) AS fields,
        toInt64OrZero(fields[6]) AS sent_ms,
        toUnixTimestamp64Milli(received_at) AS received_ms,
        s.source = 'player' AND length(fields) = 9 AS is_readable
    SELECT
        CAST(s.reason AS String) AS reason, CAST(s.screen_id AS String) AS screen_id, count() AS copies,
        is_readable, if(is_readable, fields[3], '') AS order_id, is_readable AND fields[5] = 'play' AS is_play
    FROM open_set_aside_lines AS s
    WHERE received_at >= fromUnixTimestamp64Milli({start_ms:Int64}) AND NOT (sent_ms BETWEEN {end_ms:Int64} AND received_ms)
    GROUP BY reason, screen_id, cityHash64(s.text), is_readable, order_id, is_play
) AS distinct_lines
LEFT ANY JOIN (SELECT id AS rated, per_play, per_impression FROM rates) AS r ON order_id = r.rated
LEFT ANY JOIN (
    SELECT screen_id AS listed, argMax(audience, first_day) AS audience, true AS known
    FROM screen_terms(version = {version:UInt32}) GROUP BY screen_id
) AS a ON screen_id = a.listed
GROUP BY reason
ORDER BY lines DESC, reason;
