-- name: plays
SELECT *, fromUnixTimestamp64Milli(start_ms, 'UTC') AS started_at, toLowCardinality(materialize({order_id:String})) AS order_id
FROM file({airings:String}, JSONCompactEachRow, {structure:String});

-- name: airings
-- An overlap with another order's airing has to be taken as stated. One within the file does not.
SELECT * REPLACE (greatest(earlier_end_ms, start_ms + toInt64(overlap_ms)) AS earlier_end_ms) FROM ($plays);

-- name: stated
SELECT * EXCEPT (item, audience), item AS stated_item, audience AS stated_audience FROM ($airings);

-- name: first_judged
-- The first format states neither an item nor an audience for an airing.
SELECT j.*, toUInt64(1) AS item, item AS stated_item, s.its_audience AS audience, audience AS stated_audience
FROM ($judged) AS j
LEFT JOIN (SELECT screen_id AS listed_id, audience AS its_audience FROM day_screens) AS s ON j.screen_id = s.listed_id;

-- name: table
$name AS (SELECT * FROM file({${name}_file:String}, Arrow, {${name}_structure:String}));

-- name: recount
-- A screen's id comes in hexadecimal, as the engine would take a backslash in it for an escape.
WITH
    $tables,
    splitByChar(' ', {reasons:String})[reason + 1] AS judged_verdict,
    (start_ms, boot, seq, clock_offset_ms) AS place
SELECT
    CAST(j.screen_id AS String) AS screen_id,
    sumMap([reason], [toUInt64(1)]) AS reasons,
    sumMapIf([item], [toUInt64(1)], [toDecimal128(audience, 6)], reason = 0) AS billable,
    groupArrayIf(1)(
        (boot, seq, (verdict, stated_item, stated_audience), (judged_verdict, item, audience)),
        verdict != judged_verdict OR stated_item != item OR stated_audience != audience
    ) AS misjudged,
    countIf(start_ms < {start_ms:Int64} OR start_ms >= {end_ms:Int64} OR batch > {batch:UInt32}) AS strays,
    minIf(place, j.screen_id = unhex({first_screen:String})) AS first_place,
    maxIf(place, j.screen_id = unhex({last_screen:String})) AS last_place,
    uniqExact(boot, seq, start_ms - clock_offset_ms) = count() AS distinct_lines
FROM ($judged) AS j
GROUP BY j.screen_id
ORDER BY screen_id
SETTINGS input_format_null_as_default = 0, output_format_json_quote_64bit_integers = 0,
    output_format_json_quote_decimals = 1, output_format_json_validate_utf8 = 1;
