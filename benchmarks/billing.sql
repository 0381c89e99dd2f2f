-- name: billable
SELECT sum(plays) FROM daily_delivery WHERE reason = 'billable';

-- name: plays
INSERT INTO plays (hour, screen_id, started_at, boot, seq, type, order_id, content_id, duration_ms, source, received_at, batch)
WITH
    intDiv(number, {spots:UInt32}) AS nth_screen,
    number % {spots:UInt32} AS spot,
    spot % {loop:UInt32} AS in_loop,
    {screens:Array(String)}[nth_screen + 1] AS screen,
    if(in_loop = 0, 'LARGE', concat('O', toString(in_loop), '-', toString((nth_screen + intDiv(nth_screen, greatest(in_loop, 1))) % {rivals:UInt32}))) AS sold_to,
    cityHash64(screen, spot, {day:UInt32}) AS noise,
    toInt64({start_ms:Int64} + spot * 10080 + noise % 40) AS start_ms
SELECT
    intDiv(start_ms, 3600000), screen, fromUnixTimestamp64Milli(start_ms), cityHash64(screen) % 9007199254740992,
    {day:UInt32} * {spots:UInt32} + spot + 1, 'play', sold_to, concat(lower(sold_to), '-10s'),
    10000 + intDiv(noise, 40) % 40, 'player',
    fromUnixTimestamp64Milli(toInt64((intDiv(start_ms, 900000) + 1) * 900000 + cityHash64(screen) % 900000)), 1
FROM numbers(length({screens:Array(String)}) * {spots:UInt32});

-- name: spans
INSERT INTO line_spans (hour, screen_id, batch, boot, first_seq, last_seq, first_start_ms, last_start_ms, last_end_ms, airings, source)
WITH toUnixTimestamp64Milli(started_at) AS start_ms
SELECT hour, screen_id, batch, boot, min(seq), max(seq), min(start_ms), max(start_ms), max(start_ms + duration_ms), count(), 'player'
FROM plays
GROUP BY hour, screen_id, batch, boot;
