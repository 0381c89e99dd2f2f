-- name: uploads
SELECT sum(uploads) FROM raw_batches WHERE batch IN {batches:Array(UInt32)};

-- name: loaded
SELECT sum(plays) AS plays, sum(events) AS events FROM loaded_batches WHERE batch IN {batches:Array(UInt32)};
