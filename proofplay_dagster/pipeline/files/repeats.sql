-- name: screens
SELECT DISTINCT toString(screen_id) AS screen_id
FROM set_aside_lines
WHERE source = {source:String} AND batch <= {last:UInt32};

-- name: repeated
-- The first day and the time of receipt are no options of an import, so those reasons may not hold now.
-- An ambiguous time is ambiguous under any options.
WITH earlier AS (
    SELECT toString(screen_id) AS screen, concat(text, '\n') AS line, if(reason = 'ambiguous_time', '', toString(reading)) AS read_with
    FROM set_aside_lines
    WHERE source = {source:String} AND batch <= {last:UInt32} AND batch NOT IN (SELECT batch FROM voided_batches)
        AND reason NOT IN ('before_first_day', 'in_the_future')
        AND screen_id IN (SELECT screen_id FROM rows) AND (screen, line) IN (SELECT screen_id, text FROM rows)
)
SELECT upload, line_number
FROM rows INNER JOIN options USING upload
WHERE (screen_id, text, reading) IN (SELECT * FROM earlier) OR (screen_id, text, '') IN (SELECT * FROM earlier);

-- name: replaced
SELECT batch AS from_batch, upload, line_number
FROM standing_set_aside_lines
WHERE source = {source:String} AND batch <= {last:UInt32}
    AND screen_id IN (SELECT screen_id FROM rows)
    AND (toString(screen_id), concat(text, '\n')) IN (SELECT screen_id, text FROM rows);

-- name: replace
INSERT INTO reprocessed_lines (batch, from_batch, upload, line_number)
SELECT {batch:UInt32}, from_batch, upload, line_number
FROM earlier
WHERE (from_batch, upload, line_number) NOT IN (
    SELECT from_batch, upload, line_number FROM reprocessed_lines WHERE batch NOT IN (SELECT batch FROM voided_batches)
);
