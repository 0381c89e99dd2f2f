-- name: airings
-- Those that were not billable, by screen where the fault is the screen's and otherwise by order. Under
-- `billable`, by screen, the plays of `cpm` items whose audience fell back to 1.
SELECT
    toString(d.reason) AS verdict,
    CAST(if(d.reason IN ('billable', 'unknown_screen', 'closed_hours', 'overlap'), d.screen_id, d.order_id) AS String) AS id,
    sum(d.counted) AS airings,
    sum(d.counted * r.per_play + toDecimal128(toDecimal256(d.audience, 6) * r.per_impression, 9)) AS worth
FROM (
    SELECT
        order_id, item, screen_id, reason, sum(if(reason = 'billable', default_audience_plays, plays)) AS counted,
        if(reason = 'billable', toDecimal128(counted, 6), sum(impressions)) AS audience
    FROM daily_delivery
    WHERE day BETWEEN {first:Date} AND {last:Date} AND order_id != '' AND (reason != 'billable' OR (
        default_audience_plays != 0 AND (order_id, item) IN (SELECT id, number FROM rates WHERE per_impression > 0)))
    GROUP BY order_id, item, screen_id, reason
) AS d
LEFT ANY JOIN (SELECT id AS rated, number, per_play, per_impression FROM rates) AS r ON d.order_id = r.rated AND d.item = r.number
GROUP BY verdict, id
HAVING airings != 0
ORDER BY airings DESC, id;

-- name: earned
SELECT sum(d.plays * r.per_play + toDecimal128(toDecimal256(d.impressions, 6) * r.per_impression, 9))
FROM (
    SELECT order_id, item, sum(plays) AS plays, sum(impressions) AS impressions FROM ($days)
    WHERE day >= {first:Date}
    GROUP BY order_id, item
) AS d
INNER JOIN rates AS r ON d.order_id = r.id AND d.item = r.number;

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

-- name: set_aside
-- Any line that came since the month began could belong to it, unless it has a believable later start.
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
        CAST(s.reason AS String) AS reason, CAST(s.screen_id AS String) AS screen_id, sum(s.line_count) AS copies,
        is_readable, if(is_readable, fields[3], '') AS order_id, is_readable AND fields[5] = 'play' AS is_play
    FROM open_set_aside_lines AS s
    WHERE received_at >= fromUnixTimestamp64Milli({start_ms:Int64}) AND NOT (sent_ms BETWEEN {end_ms:Int64} AND received_ms)
    GROUP BY reason, screen_id, cityHash64(s.text), is_readable, order_id, is_play
) AS distinct_lines
LEFT ANY JOIN (SELECT id AS rated, per_play, per_impression FROM rates WHERE number = 0) AS r ON order_id = r.rated
LEFT ANY JOIN (
    SELECT screen_id AS listed, argMax(audience, first_day) AS audience, true AS known
    FROM screen_terms(version = {version:UInt32}) GROUP BY screen_id
) AS a ON screen_id = a.listed
GROUP BY reason
ORDER BY lines DESC, reason;
