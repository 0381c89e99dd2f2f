-- name: last_id
SELECT max(import_id) FROM imports;

-- name: batches_with_copies
-- From the last one that was begun, since a crash may have left it halfway.
SELECT batch FROM staged_batches
WHERE duplicates > 0 AND batch >= (SELECT max(batch) FROM import_copies)
    AND batch IN (SELECT batch FROM raw_batches WHERE import_id > 0)
    AND batch NOT IN (SELECT arrayJoin(range(batch, toUInt32(last_batch + 1))) FROM corrections)  -- Copies already.
ORDER BY batch;

-- name: keep_copies
-- The uploads of each screen that was given more rows than it got lines. A spool's uploads do not number
-- their rows, and are all kept.
INSERT INTO import_copies (batch, upload, source, origin, screen_id, received_at, headers, gzipped, body)
SELECT batch, upload, source, origin, screen_id, received_at, headers, gzipped, body
FROM raw_uploads
WHERE batch = {batch:UInt32} AND upload NOT IN (SELECT upload FROM import_copies WHERE batch = {batch:UInt32})
    AND screen_id NOT IN (
        SELECT screen_id FROM raw_uploads
        WHERE batch = {batch:UInt32} AND mapContains(headers, 'rows')
        GROUP BY screen_id
        HAVING (screen_id, toInt64(sum(arraySum(
            run -> toInt64OrZero(splitByChar('-', run)[-1]) - toInt64OrZero(splitByChar('-', run)[1]) + 1,
            splitByChar(',', headers['rows'])
        )))) IN (
            SELECT toString(screen_id), toInt64(sum(last_seq - first_seq + 1)) FROM line_spans
            WHERE batch = {batch:UInt32} GROUP BY screen_id
        )
    );

-- name: unknown_codes
SELECT toValidUTF8(trimBoth(splitByChar(';', text)[5])) AS code, count() AS rows
FROM set_aside_lines
WHERE source = 'legacy' AND reason = 'unknown_type'
    AND batch IN (SELECT batch FROM raw_batches WHERE import_id = {import_id:UInt32})
GROUP BY code
ORDER BY rows DESC, code
LIMIT 20;

-- name: listing
SELECT import_id, author, started_at, arraySlice(files, 1, 3) AS first_files, length(files) AS file_count
FROM imports
WHERE import_id IN (SELECT import_id FROM raw_batches)
ORDER BY import_id DESC;
