-- name: corrections
-- Those that touch the batch, weakest first. An offset lifts a hold, and the first offset stands for
-- good: a line that it let in must be found again under it.
SELECT * FROM (
    SELECT DISTINCT
        c.screen_id AS screen_id, c.boot AS boot, c.first_seq AS first_seq, c.last_seq AS last_seq,
        c.first_start_ms AS first_start_ms, c.last_start_ms AS last_start_ms,
        toString(c.kind) AS kind, c.offset_ms AS offset_ms, c.batch AS batch, c.upload AS upload
    FROM clock_corrections AS c
    INNER JOIN ranges AS r ON c.screen_id = r.screen_id AND c.boot = r.boot
    WHERE c.kind != 'corrected_by_player' AND c.batch <= {batch:UInt32}
        AND c.first_seq <= r.last_seq AND r.first_seq <= c.last_seq
)
ORDER BY kind = 'corrected', batch DESC, upload DESC;
