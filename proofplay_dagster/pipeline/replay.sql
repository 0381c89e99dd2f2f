-- name: batches
SELECT batch, plays + events AS lines, days
FROM loaded_batches
WHERE batch IN (
    SELECT batch FROM raw_batches
    WHERE toUnixTimestamp64Milli(first_received_at) < {end_ms:Int64} AND toUnixTimestamp64Milli(last_received_at) >= {start_ms:Int64}
)
ORDER BY batch;

-- name: held
SELECT (SELECT count() FROM plays WHERE batch = {batch:UInt32}) + (SELECT count() FROM screen_events WHERE batch = {batch:UInt32});

-- name: uploads
SELECT uploads FROM raw_batches WHERE batch = {batch:UInt32};

-- name: set_aside
SELECT upload, line_number FROM set_aside_lines WHERE batch = {batch:UInt32};

-- name: unstage
ALTER TABLE staged_lines DELETE WHERE batch = {batch:UInt32} SETTINGS mutations_sync = 2;
