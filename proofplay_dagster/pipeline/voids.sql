-- name: loaded
(SELECT max(batch) FROM loaded_batches);

-- name: standing
SELECT * FROM voids
WHERE $which AND batch <= $as_of
    AND correction NOT IN (SELECT assumeNotNull(withdraws) FROM corrections WHERE kind = 'withdrawal' AND batch <= $as_of);

-- name: ever_forgetting
SELECT * FROM voids WHERE forgets;

-- name: covered
-- Without voids the engine drops the whole condition as it plans. With some, a line meets only its screen's.
if(
    assumeNotNull((SELECT count() FROM ($voids))) = 0, false,
    batch IN (SELECT first_batch FROM ($voids) WHERE screen_id = '') OR arrayExists(
        void -> boot BETWEEN void.1 AND void.2
            AND toUnixTimestamp64Milli(started_at) >= void.3 AND toUnixTimestamp64Milli(started_at) < void.4
            AND batch BETWEEN void.5 AND void.6 AND clock_offset_ms BETWEEN void.7 AND void.8,
        (
            SELECT groupArray(its_voids) FROM (
                SELECT groupArray((first_boot, last_boot, start_ms, end_ms, first_batch, last_batch, first_offset_ms, last_offset_ms)) AS its_voids
                FROM ($voids) WHERE screen_id != '' GROUP BY screen_id ORDER BY screen_id
            )
        )[indexOf((SELECT arraySort(groupUniqArray(screen_id)) FROM ($voids) WHERE screen_id != ''), screen_id)]
    )
);
