-- name: plays
SELECT *, fromUnixTimestamp64Milli(start_ms, 'UTC') AS started_at, unhex({order_hex:String}) AS order_id
FROM file({airings:String}, JSONCompactEachRow, {structure:String});

-- name: airings
-- An overlap with another order's airing has to be taken as stated. One within the file does not.
SELECT * REPLACE (greatest(earlier_end_ms, start_ms + toInt64(overlap_ms)) AS earlier_end_ms) FROM ($plays);

-- name: recount
WITH
    screens AS (
        SELECT *, unhex({order_hex:String}) AS order_id
        FROM file({screens:String}, JSONEachRow, 'screen_id String, listed Bool, booked Bool, open_ms Array(Tuple(Int64, Int64))')
    ),
    day_screens AS (SELECT screen_id, open_ms.1 AS opens_ms, open_ms.2 AS closes_ms FROM screens WHERE listed),
    day_bookings AS (SELECT order_id, screen_id FROM screens WHERE booked),
    day_orders AS (
        SELECT unhex({order_hex:String}) AS order_id, {in_flight:UInt8} AS in_flight,
               {has_bookings:UInt8} AS has_bookings, {spot_ms:UInt32} AS spot_ms
        WHERE {known:UInt8}
    )
SELECT
    screen_id,
    countIf(reason = 0) AS billable,
    sumMap([found], [toUInt64(1)]) AS verdicts,
    groupArrayIf(1)((boot, seq, verdict, found), verdict != found) AS misjudged,
    countIf(start_ms < {day_start_ms:Int64} OR start_ms >= {day_end_ms:Int64} OR batch > {batch:UInt32}) AS strays,
    min(place) AS first_place,
    max(place) AS last_place,
    uniqExact(boot, seq, start_ms - clock_offset_ms) = count() AS distinct_lines
FROM (
    SELECT *, splitByChar(' ', {reasons:String})[reason + 1] AS found, (start_ms, boot, seq, clock_offset_ms) AS place
    FROM ($judged)
)
GROUP BY screen_id
ORDER BY screen_id
SETTINGS max_threads = 1, input_format_parallel_parsing = 0, input_format_null_as_default = 0,
    output_format_json_quote_64bit_integers = 0, output_format_json_validate_utf8 = 1;
