-- name: next_step
SELECT batch, sum(count()) OVER (ORDER BY batch) AS spans
FROM line_spans
WHERE batch > {after:UInt32} AND batch <= {through:UInt32}
GROUP BY batch
QUALIFY spans >= {spans:UInt32}
ORDER BY batch
LIMIT 1;

-- name: receipts
WITH
    latest AS (SELECT * FROM raw_batches WHERE topic_id != '' ORDER BY batch DESC LIMIT 1000),
    (SELECT max(toUnixTimestamp64Milli(last_received_at)) FROM latest) AS last_ms
SELECT
    last_ms AS last_received_ms,
    (SELECT sum(uploads) FROM latest WHERE toUnixTimestamp64Milli(first_received_at) >= last_ms - {due_ms:Int64}) AS last_uploads,
    (SELECT toUnixTimestamp64Milli(minOrNull(first_received_at)) FROM raw_batches WHERE batch > {loaded:UInt32}) AS unloaded_ms;

-- name: screens
SELECT DISTINCT id FROM (
    SELECT toString(screen_id) AS id FROM gap_map WHERE kind = 'silent' AND day = {no_day:UInt16}
    UNION ALL
    SELECT DISTINCT toString(screen_id) FROM line_spans WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64}, 3600000)
)
ORDER BY id;

-- name: spans_since
SELECT count() FROM line_spans WHERE hour >= intDiv({start_ms:Int64}, 3600000);

-- name: period_ends
SELECT max(day) AS last_day
FROM (
    SELECT toDate(fromUnixTimestamp64Milli(first_start_ms), {zone:String}) AS day, sum(count()) OVER (ORDER BY day) AS so_far
    FROM line_spans
    WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64}, 3600000)
        AND first_start_ms >= {start_ms:Int64} AND first_start_ms < {end_ms:Int64}
        AND screen_id BETWEEN {first_screen:String} AND {last_screen:String}
    GROUP BY day
)
GROUP BY intDiv(so_far, {spans:UInt32})
ORDER BY last_day;

-- name: corrected
SELECT arraySort(groupUniqArray(screen_id)) AS screens, min(day) AS first, max(day) AS last
FROM corrected_days WHERE batch > {after:UInt32} AND batch <= {through:UInt32};
