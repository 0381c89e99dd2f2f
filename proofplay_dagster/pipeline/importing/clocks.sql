-- name: corrections
-- Those that touch the batch, each with the time by which its lines had been received.
WITH touching AS (
    SELECT DISTINCT
        c.screen_id AS screen_id, c.boot AS boot, c.first_seq AS first_seq, c.last_seq AS last_seq,
        c.first_start_ms AS first_start_ms, c.last_start_ms AS last_start_ms,
        toString(c.kind) AS kind, c.offset_ms AS offset_ms, c.author AS author, c.batch AS batch, c.upload AS upload
    FROM clock_corrections AS c
    INNER JOIN ranges AS r ON c.screen_id = r.screen_id AND c.boot = r.boot
    WHERE c.kind != 'corrected_by_player' AND c.batch <= {batch:UInt32}
        AND c.first_seq <= r.last_seq AND r.first_seq <= c.last_seq
        -- An offset is taken back together with the batch that gave it.
        AND c.batch NOT IN (SELECT first_batch FROM ($voids) WHERE screen_id = '')
)
SELECT * FROM touching
LEFT JOIN (
    SELECT batch, toUnixTimestamp64Milli(last_received_at) AS received_ms
    FROM raw_batches WHERE batch IN (SELECT batch FROM touching)
) AS ledger USING batch;
