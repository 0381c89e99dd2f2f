-- name: cells
-- One boot from the first hour on.
SELECT toUInt32(arrayJoin(range({start:UInt32}, {end:UInt32}))) AS hour, id, cityHash64(id) AS boot,
    toUInt64(hour - {origin:UInt32} + 1) AS first_seq, toInt64(hour) * 3600000 AS start_ms
FROM screens
WHERE (boot % 100 != 0 OR hour < {dead_from:UInt32}) AND cityHash64(id, hour) % 1200 != 0;

-- name: plays
INSERT INTO plays (hour, screen_id, started_at, boot, seq, type, duration_ms, source, received_at, batch)
SELECT hour, id, fromUnixTimestamp64Milli(start_ms + n * {duration_ms:Int64}), boot, first_seq + n, 'play',
    {duration_ms:UInt32}, 'player', now64(3), {batch:UInt32}
FROM ($cells) ARRAY JOIN range({lines:UInt32}) AS n;

-- name: line_spans
INSERT INTO line_spans
    (hour, screen_id, batch, boot, first_seq, last_seq, first_start_ms, last_start_ms, last_end_ms, airings, source)
SELECT hour, id, {batch:UInt32}, boot, first_seq, first_seq + {lines:UInt32} - 1, start_ms,
    start_ms + ({lines:UInt32} - 1) * {duration_ms:Int64}, start_ms + {lines:UInt32} * {duration_ms:Int64}, {lines:UInt32}, 'player'
FROM ($cells);
