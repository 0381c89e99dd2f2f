-- name: shifted
-- The probes, moved by each offset that an earlier batch gave to their screen's lines with those starts.
SELECT DISTINCT
    toUInt32(intDiv(arrayJoin([first_start_ms, last_start_ms]), 3600000)) AS hour,
    screen_id, boot, first_seq, last_seq, first_start_ms, last_start_ms
FROM (
    SELECT
        CAST(p.screen_id, 'String') AS screen_id, p.boot AS boot, p.first_seq AS first_seq, p.last_seq AS last_seq,
        p.first_start_ms + c.offset_ms AS first_start_ms, p.last_start_ms + c.offset_ms AS last_start_ms
    FROM clock_corrections AS c
    INNER JOIN probes AS p ON c.screen_id = p.screen_id
    WHERE c.kind = 'corrected' AND c.batch < {batch:UInt32}
        AND c.first_start_ms <= p.last_start_ms AND p.first_start_ms <= c.last_start_ms
);

-- name: cells
-- Where earlier batches put lines that share a start, or lately a boot and seq, with the probes.
-- Nearly every span of the last days ends before its boot's probes begin, which a lookup tells ahead of the join.
WITH
    (
        SELECT (groupArray(boot), groupArray(seq)) FROM (SELECT boot, min(first_seq) AS seq FROM probes GROUP BY boot)
    ) AS first_seqs,
    (
        SELECT min(batch) FROM raw_batches WHERE last_received_at >= fromUnixTimestamp64Milli({since_ms:Int64})
    ) AS first_batch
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
WHERE s.batch >= first_batch
    AND intDiv(s.hour, 24) IN (
        SELECT d.day FROM boot_days AS d
        INNER JOIN probes AS q ON d.boot = q.boot AND d.screen_id = q.screen_id
        WHERE d.last_batch >= first_batch AND d.first_seq <= q.last_seq AND q.first_seq <= d.last_seq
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
    AND (hour, screen_id, batch) IN (SELECT hour, screen_id, batch FROM cells) AND NOT $is_forgotten;
