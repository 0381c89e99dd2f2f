-- name: aired
-- Two airings that start in the same window of that length cannot have a gap between them.
SELECT
    'aired' AS kind, toUInt16(toDate(started_at, {zone:String})) AS day, screen_id,
    min(toUnixTimestamp64Milli(started_at)) AS start_ms,
    max(toUnixTimestamp64Milli(started_at) + duration_ms) AS end_ms,
    count() AS lines
FROM plays
WHERE $chosen
GROUP BY screen_id, day, intDiv(toUnixTimestamp64Milli(started_at), {idle_ms:Int64});

-- name: numbered
-- A span, with what only its first and last lines can tell.
WITH
    spans AS (SELECT * FROM line_spans WHERE $chosen AND source IN {sources:Array(String)}),
    edges AS (SELECT cityHash64(screen_id, boot, arrayJoin([first_seq, last_seq])) FROM spans),
    edge_lines AS (
        SELECT screen_id, boot, seq, started_at, duration_ms, type, received_at FROM plays
        WHERE $chosen AND cityHash64(screen_id, boot, seq) IN edges
        UNION ALL
        SELECT screen_id, boot, seq, started_at, duration_ms, type, received_at FROM screen_events WHERE $chosen
    )
SELECT
    'numbered' AS kind, toUInt16(toDate(fromUnixTimestamp64Milli(s.first_start_ms), {zone:String})) AS day,
    s.screen_id AS screen_id, s.first_start_ms AS start_ms, s.last_end_ms AS end_ms,
    s.boot AS boot, s.first_seq AS first_seq, s.last_seq AS last_seq,
    maxIf(s.ms + l.duration_ms, s.is_last AND l.type != 'renumbered') AS last_end_ms,
    toBool(max(s.is_last AND l.type = 'shutdown')) AS shut_down,
    maxIf(toUnixTimestamp64Milli(l.received_at), NOT s.is_last) AS received_ms,
    maxIf(toUnixTimestamp64Milli(l.received_at), s.is_last) AS last_received_ms
FROM edge_lines AS l
INNER JOIN (
    SELECT *, arrayJoin([false, true]) AS is_last, if(is_last, last_seq, first_seq) AS edge_seq,
        if(is_last, last_start_ms, first_start_ms) AS ms
    FROM spans
) AS s ON l.screen_id = s.screen_id AND l.boot = s.boot AND l.seq = s.edge_seq AND toUnixTimestamp64Milli(l.started_at) = s.ms
GROUP BY s.screen_id, s.first_start_ms, s.last_end_ms, s.boot, s.first_seq, s.last_seq;

-- name: chosen
hour IN {hours:Array(UInt32)} AND batch > {after:UInt32} AND batch <= {through:UInt32}
    AND screen_id BETWEEN {first_screen:String} AND {last_screen:String};

-- name: set_aside
-- Their own times cannot be believed, so they go by their receipt. A conflict's seq has its line already.
SELECT
    'set_aside' AS kind, toUInt16(toDate(received_at, {zone:String})) AS day, screen_id,
    toUnixTimestamp64Milli(received_at) AS start_ms, start_ms AS end_ms,
    number AS boot, min(place) AS first_seq, max(place) AS last_seq, start_ms AS received_ms, start_ms AS last_received_ms
FROM (
    SELECT
        screen_id, received_at, assumeNotNull(boot) AS number, assumeNotNull(seq) AS place,
        place - dense_rank() OVER (PARTITION BY screen_id, received_at, number ORDER BY place) AS run
    FROM open_set_aside_lines
    WHERE batch > {after:UInt32} AND batch <= {through:UInt32}
        AND screen_id BETWEEN {first_screen:String} AND {last_screen:String}
        AND toUInt16(toDate(received_at, {zone:String})) BETWEEN {first_day:UInt16} AND {last_day:UInt16}
        AND source IN {sources:Array(String)} AND seq > 0 AND reason != 'conflict'
)
GROUP BY screen_id, received_at, number, run;

-- name: hours
SELECT DISTINCT hour FROM line_spans WHERE batch > {after:UInt32} AND batch <= {through:UInt32};

-- name: outages
-- The times of receipt of uploads that may be gone: offsets expired unread, or the topic is another.
SELECT 'outage' AS kind, toUInt16(0) AS day, '' AS screen_id, start_ms, end_ms
FROM (
    SELECT
        batch, holes, topic_id, toUnixTimestamp64Milli(last_received_at) AS end_ms,
        lagInFrame(topic_id) OVER earlier AS earlier_topic_id,
        lagInFrame(toUnixTimestamp64Milli(first_received_at)) OVER earlier AS start_ms
    FROM raw_batches
    WHERE notEmpty(next_offsets) AND batch <= {through:UInt32} AND batch >= (
        SELECT max(batch) FROM (
            SELECT batch FROM raw_batches WHERE notEmpty(next_offsets) AND batch <= {after:UInt32} ORDER BY batch DESC LIMIT 1))
    WINDOW earlier AS (ORDER BY batch ROWS 1 PRECEDING)
)
WHERE batch > {after:UInt32} AND (notEmpty(holes) OR (earlier_topic_id != '' AND earlier_topic_id != topic_id));
