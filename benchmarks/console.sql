-- name: venue_day
-- A whole day of lines, at the network's rate, for a few screens. One in 25 is the order's.
INSERT INTO plays (hour, screen_id, started_at, boot, seq, type, order_id, content_id, duration_ms, source, received_at, batch)
WITH {start_ms:Int64} + n * 6400 AS ms
SELECT intDiv(ms, 3600000), id, fromUnixTimestamp64Milli(ms), 1, n + 1, 'play', if(n % 25 = 0, {order_id:String}, ''),
    'spot', 6400, 'player', fromUnixTimestamp64Milli(ms - ms % 900000 + 900000), 1
FROM (SELECT arrayJoin({screens:Array(String)}) AS id) ARRAY JOIN range(13500) AS n;

-- name: reopen
TRUNCATE TABLE {table:Identifier};
