-- name: is_heard
SELECT count() FROM (SELECT 1 FROM line_spans WHERE screen_id = {screen_id:String} LIMIT 1);

-- name: voids
SELECT * EXCEPT (correction, batch) FROM voids WHERE correction = {number:UInt32};

-- name: other_voids
SELECT * EXCEPT (correction, batch) FROM voids
WHERE correction IN (SELECT number FROM standing_corrections WHERE number != {number:UInt32});

-- name: import_batches
SELECT batch FROM raw_batches WHERE import_id = {import_id:UInt32} AND import_id > 0 ORDER BY batch;

-- name: batches_with_copies
-- An import's newest batches are only in raw_uploads. So are a player's own uploads of the lines of an imported card.
WITH
    its_batches AS (SELECT batch FROM raw_batches WHERE import_id = {import_id:UInt32}),
    its_spans AS (SELECT DISTINCT screen_id, source FROM line_spans WHERE batch IN (SELECT batch FROM its_batches)),
    wanted AS (
        SELECT batch, import_id FROM raw_batches
        WHERE batch IN (SELECT batch FROM staged_batches WHERE duplicates > 0)
            AND batch NOT IN (SELECT arrayJoin(range(batch, toUInt32(last_batch + 1))) FROM corrections)
            AND if(
                {of_others:Bool},
                import_id != {import_id:UInt32} AND batch NOT IN (SELECT batch FROM voided_batches) AND (
                    import_id > 0 OR (
                        batch > (SELECT min(batch) FROM its_batches) AND (SELECT countIf(source = 'player') FROM its_spans) > 0
                    )
                ),
                import_id = {import_id:UInt32}
            )
    )
SELECT batch, groupUniqArray(upload) AS uploads, CAST(min(in_copies), 'Bool') AS is_kept
FROM (
    SELECT batch, upload, screen_id, true AS in_copies FROM import_copies WHERE batch IN (SELECT batch FROM wanted)
    UNION ALL
    SELECT batch, upload, screen_id, false FROM raw_uploads
    WHERE batch IN (SELECT batch FROM wanted WHERE import_id = 0 OR batch >= (SELECT max(batch) FROM import_copies))
)
WHERE NOT {of_others:Bool} OR screen_id IN (SELECT screen_id FROM its_spans)
GROUP BY batch
ORDER BY batch;

-- name: copies
SELECT
    toString(source) AS source, origin, screen_id, toUnixTimestamp64Milli(received_at) AS received_ms,
    CAST(headers, 'Map(String, String)') AS headers, gzipped, body
FROM {table:Identifier}
WHERE batch = {batch:UInt32} AND upload IN (SELECT upload FROM wanted)
ORDER BY upload;

-- name: may_be_imported_anew
-- By a later import of its kind, in whatever zone, or by a player under the same boot and seq.
WITH
    later AS (SELECT batch, import_id FROM raw_batches WHERE batch > {after:UInt32} AND batch NOT IN (SELECT batch FROM voided_batches)),
    its_boots AS (
        SELECT screen_id, boot, min(first_seq) AS first, max(last_seq) AS last FROM line_spans
        WHERE batch IN (SELECT batch FROM raw_batches WHERE import_id = {import_id:UInt32})
        GROUP BY screen_id, boot
    )
SELECT (
    SELECT count() FROM imports
    WHERE import_id IN (SELECT import_id FROM later) AND source IN (SELECT source FROM imports WHERE import_id = {import_id:UInt32})
) + (
    SELECT count() FROM line_spans AS s
    INNER JOIN its_boots AS b ON s.screen_id = b.screen_id AND s.boot = b.boot
    WHERE s.batch > {after:UInt32} AND s.batch IN (SELECT batch FROM later) AND s.first_seq <= b.last AND b.first <= s.last_seq
);

-- name: offset_lines
-- The lines as they were sent, by upload. An expired UUID is replaced, and a receipt in the future is not believed.
WITH
    toUnixTimestamp64Milli(started_at) - clock_offset_ms AS sent_ms,
    if(empty(uuid), reinterpretAsUUID(sipHash128(boot, seq, sent_ms)), uuid) AS its_uuid
SELECT
    import_id, batch AS from_batch, toString(l.source) AS source, boot, clock_offset_ms AS offset_ms, count() AS lines,
    toUnixTimestamp64Milli(least(received_at, now64(3))) AS received_ms,
    arrayStringConcat(arrayMap(line -> line.2, arraySort(groupArray((seq, concatWithSeparator(
        ';', toString(boot), toString(seq), toString(order_id), toString(content_id), toString(type),
        toString(sent_ms), toString(sent_ms + duration_ms), toString(screen_id), toString(its_uuid)
    ))))), '\n') AS body
FROM (
    SELECT * FROM (
        SELECT hour, screen_id, started_at, boot, seq, type, order_id, content_id, duration_ms, clock_offset_ms, uuid, source, received_at, batch
        FROM plays
        UNION ALL
        SELECT hour, screen_id, started_at, boot, seq, type, toLowCardinality(''), toLowCardinality(''), duration_ms, clock_offset_ms, uuid, source, received_at, batch
        FROM screen_events WHERE type != 'renumbered'
    )
    WHERE screen_id = {screen_id:String} AND boot BETWEEN {first_boot:UInt64} AND {last_boot:UInt64}
        AND hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64}, 3600000)
        AND toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
        AND clock_offset_ms != {offset_ms:Int64} AND coalesce(clock_offset_ms = {was_ms:Nullable(Int64)}, clock_offset_ms != 0)
        AND batch <= (SELECT max(batch) FROM loaded_batches) AND NOT $is_forgotten
    LIMIT {max_lines:UInt32}
) AS l
LEFT JOIN (SELECT batch, import_id FROM raw_batches WHERE import_id > 0) AS imported USING batch
GROUP BY import_id, batch, l.source, received_at, boot, clock_offset_ms
ORDER BY import_id, received_at, batch, boot;

-- name: to_dismiss
SELECT batch AS from_batch, upload, line_number, line_count FROM ($chosen);
