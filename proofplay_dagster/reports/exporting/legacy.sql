-- name: in_period
type = 'play' AND hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64}, 3600000)
    AND toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64};

-- name: is_new
batch BETWEEN {first_batch:UInt32} AND {last_batch:UInt32} AND $in_period AND NOT $is_voided;

-- name: is_corrected
batch <= {reached:UInt32} AND $in_period
    AND screen_id IN (SELECT screen_id FROM corrected_days WHERE batch > {reached:UInt32});

-- name: lifted_voids
SELECT * FROM voids
WHERE correction IN (SELECT assumeNotNull(withdraws) FROM corrections WHERE kind = 'withdrawal' AND batch > {reached:UInt32});

-- name: batches
SELECT batch, count() AS lines FROM plays WHERE $is_new GROUP BY batch ORDER BY batch;

-- name: corrected_days
SELECT count() AS days, min(day) AS first, max(day) AS last, max(batch) AS last_batch
FROM corrected_days WHERE batch > {reached:UInt32} AND batch <= {loaded:UInt32};

-- name: count
SELECT count() FROM plays WHERE $chosen;

-- name: loaded_ms
SELECT toUnixTimestamp64Milli(max(loaded_at)) FROM loaded_batches WHERE batch <= {batch:UInt32};

-- name: last_known_batch
SELECT max(batch) FROM loaded_batches
WHERE batch <= {batch:UInt32} AND toUnixTimestamp64Milli(loaded_at) <= {loaded_ms:Int64};

-- name: rows
-- LOAD DATA reads a backslash as an escape.
WITH if(z.timezone = '', {zone:String}, z.timezone) AS zone
SELECT replaceAll(concatWithSeparator(
    ';', toString(boot), toString(seq), toString(order_id), toString(content_id), '1',
    toString(toDateTime(started_at), zone), toString(toDateTime(addMilliseconds(started_at, duration_ms)), zone),
    toString(screen_id)
), '\\', '\\\\') AS row
FROM (SELECT * FROM plays WHERE $chosen) AS p
LEFT ANY JOIN (SELECT screen_id AS id, timezone FROM zones) AS z ON p.screen_id = z.id
ORDER BY boot, seq, screen_id, started_at, clock_offset_ms;
