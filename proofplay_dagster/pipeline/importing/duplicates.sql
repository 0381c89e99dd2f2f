-- name: cells
-- Where earlier batches put lines that share a start, or lately a boot and seq, with the probes.
-- Nearly every span of the last days ends before its boot's probes begin, which a lookup tells ahead of the join.
WITH (
    SELECT (groupArray(boot), groupArray(seq)) FROM (SELECT boot, min(first_seq) AS seq FROM probes GROUP BY boot)
) AS first_seqs
SELECT s.batch AS batch, toString(s.screen_id) AS screen_id, s.hour AS hour
FROM line_spans AS s
INNER JOIN (
    SELECT hour, screen_id, min(first_start_ms) AS first, max(last_start_ms) AS last
    FROM probes GROUP BY hour, screen_id
) AS p ON s.hour = p.hour AND s.screen_id = p.screen_id
WHERE s.hour IN (SELECT hour FROM probes) AND s.batch < {batch:UInt32}
    AND indexHint((s.hour, s.screen_id) IN (SELECT hour, screen_id FROM probes))  -- For a few screens of many days.
    AND s.first_start_ms <= p.last AND p.first <= s.last_start_ms
UNION DISTINCT
SELECT s.batch, toString(s.screen_id), s.hour
FROM line_spans AS s
INNER JOIN (
    SELECT screen_id, boot, min(first_seq) AS first, max(last_seq) AS last
    FROM probes GROUP BY screen_id, boot, hour
) AS p ON s.boot = p.boot AND s.screen_id = p.screen_id
WHERE s.batch >= (
        SELECT min(batch) FROM raw_batches WHERE last_received_at >= fromUnixTimestamp64Milli({since_ms:Int64})
    )
    AND s.last_seq >= transform(s.boot, first_seqs.1, first_seqs.2, toUInt64(18e18))
    AND s.batch < {batch:UInt32} AND s.first_seq <= p.last AND p.first <= s.last_seq;

-- name: lines
SELECT
    batch, screen_id, boot, seq, toUnixTimestamp64Milli(started_at) - clock_offset_ms AS sent_ms,
    toUnixTimestamp64Second(started_at) * 1000 AS legacy_ms,
    UUIDToNum(uuid) AS uuid, toUnixTimestamp64Milli(received_at) AS received_ms,
    CAST(type = {renumbered:String}, 'Bool') AS renumbered
FROM {table:Identifier}
WHERE screen_id IN (SELECT screen_id FROM cells)  -- Cheap: tested once for each distinct screen.
    AND (hour, screen_id, batch) IN (SELECT hour, screen_id, batch FROM cells);
