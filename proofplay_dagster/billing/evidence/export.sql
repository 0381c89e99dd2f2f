-- name: days
-- The summaries only say where to look. They may know of later lines, but never of fewer than the close did.
SELECT DISTINCT day FROM daily_delivery WHERE order_id = {order_id:String} AND day <= {through:Date} ORDER BY day;

-- name: screens
SELECT DISTINCT CAST(d.screen_id AS String) AS screen_id FROM daily_delivery AS d
WHERE order_id = {order_id:String} AND day = {day:Date};

-- name: audiences
SELECT screen_id, audience FROM screen_terms(version = {version:UInt32}) WHERE {day:Date} BETWEEN first_day AND last_day;

-- name: lines
-- Of other airings, only by how much they reached into this one.
WITH
    toUnixTimestamp64Milli(started_at) AS start_ms,
    toUnixTimestamp64Milli(received_at) AS received_ms,
    greatest(earlier_end_ms - start_ms, 0) AS overlap_ms,
    {reasons:Array(String)}[reason + 1] AS verdict
SELECT CAST(screen_id AS String) AS screen, toUInt8(reason = 0) AS billable,
       CAST(concat(toJSONString(tuple($columns)), '\n') AS String) AS text
FROM ($judged)
ORDER BY screen_id, started_at, boot, seq, clock_offset_ms
SETTINGS output_format_json_quote_64bit_integers = 0, output_format_json_escape_forward_slashes = 0,
    output_format_json_named_tuples_as_objects = 0;
