-- name: days_with_uuids
-- A day more than a UUID lasts, as it may outlive its month until a merge.
SELECT intDiv(hour, 24) AS utc_day, sum(last_seq - first_seq + 1) AS lines
FROM line_spans
WHERE batch IN (SELECT batch FROM raw_batches WHERE last_received_at >= now() - INTERVAL 32 DAY)
GROUP BY utc_day
ORDER BY utc_day DESC;

-- name: accepted
SELECT
    screen_id, boot, seq, if(empty(l.uuid), NULL, toString(l.uuid)) AS uuid, type, order_id, content_id,
    started_at AS start, addMilliseconds(started_at, duration_ms) AS end, clock_offset_ms, received_at, batch
FROM (
    SELECT hour, screen_id, boot, seq, uuid, type, order_id, content_id, started_at, duration_ms, clock_offset_ms, received_at, batch
    FROM plays
    UNION ALL
    SELECT hour, screen_id, boot, seq, uuid, type, toLowCardinality(''), toLowCardinality(''), started_at, duration_ms, clock_offset_ms, received_at, batch
    FROM screen_events
) AS l
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND batch <= {loaded:UInt32} AND $condition
ORDER BY started_at, boot, seq
LIMIT {limit:UInt32};

-- name: with_uuid
l.uuid = {uuid:UUID} AND ({screen_id:Nullable(String)} IS NULL OR screen_id = {screen_id:Nullable(String)});

-- name: at
screen_id = {screen_id:String} AND toUnixTimestamp64Milli(started_at) < {ms:Int64} + {near_ms:Int64}
    AND toUnixTimestamp64Milli(started_at) + greatest(duration_ms, 1) > {ms:Int64};

-- name: set_aside
SELECT screen_id, boot, seq, received_at, origin, batch, upload, line_number, reason AS verdict, hex(substring(s.text, 1, {shown:UInt32})) AS text,
    if((batch, upload, line_number) IN (SELECT batch, upload, line_number FROM dismissed_set_aside_lines), 'dismissed', 'set_aside') AS fate
FROM standing_set_aside_lines AS s
WHERE $condition
ORDER BY batch, upload, line_number
LIMIT {limit:UInt32};

-- name: set_aside_with_uuid
({screen_id:Nullable(String)} IS NULL OR screen_id = {screen_id:Nullable(String)}) AND positionCaseInsensitive(s.text, {uuid:String}) > 0;

-- name: set_aside_at
screen_id = {screen_id:String} AND toInt64OrNull(splitByChar(';', s.text)[6]) < {ms:Int64} + {near_ms:Int64}
    AND toInt64OrNull(splitByChar(';', s.text)[7]) > {ms:Int64};

-- name: uploads
SELECT upload, toString(source) AS source, origin, screen_id, CAST(headers, 'Map(String, String)') AS headers, gzipped, body
FROM raw_uploads
WHERE batch = {batch:UInt32} AND screen_id = {screen_id:String} AND received_at = fromUnixTimestamp64Milli({received_ms:Int64}, 'UTC')
ORDER BY upload;

-- name: voids
-- The first correction that voids a line as of a batch, or 0.
SELECT min(correction) FROM ($voids)
WHERE screen_id IN ('', {screen_id:String}) AND {boot:UInt64} BETWEEN first_boot AND last_boot
    AND start_ms <= {ms:Int64} AND {ms:Int64} < end_ms AND {accepted_in:UInt32} BETWEEN first_batch AND last_batch
    AND {offset_ms:Int64} BETWEEN first_offset_ms AND last_offset_ms;

-- name: verdict
SELECT reason, item, audience FROM ($judged)
WHERE boot = {boot:UInt64} AND seq = {seq:UInt64} AND toUnixTimestamp64Milli(started_at) = {ms:Int64}
LIMIT 1;
