-- name: whole
SELECT * FROM $view;

-- name: digest
SELECT toString((count(), sum(cityHash64(toString(tuple(*)))))) FROM $views.$view;

-- name: day
SELECT * FROM $view WHERE day = {day:Date};

-- name: hour
SELECT * FROM airings
WHERE day = {day:Date} AND started_at >= fromUnixTimestamp64Milli({start_ms:Int64}) AND started_at < fromUnixTimestamp64Milli({end_ms:Int64});
