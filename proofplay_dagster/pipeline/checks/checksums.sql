-- name: checksum_columns
-- Stored checksums rest on this hash, so it must never change for a line that is already stored. Each text
-- is hashed alone, which the engine does once for each distinct value. The UUID is left out, as it expires.
count() AS lines,
sum(duration_ms) AS airtime_ms,
sum(cityHash64(
    toUInt64(cityHash64(screen_id)), toUnixTimestamp64Milli(started_at), boot, seq, clock_offset_ms, hour
) AS identity) AS identities,
sum(cityHash64(
    identity, toUInt64(cityHash64(type)), toUInt64(cityHash64(order_id)), toUInt64(cityHash64(content_id)),
    toUInt64(cityHash64(source)), duration_ms, toUnixTimestamp64Milli(received_at), batch,
    reinterpretAsInt64(ifNull(audience, toDecimal64(-1, 6)))
)) AS contents

-- name: main_lines
SELECT
    'plays' AS name, _part AS part_name, hour, screen_id, started_at, boot, seq, clock_offset_ms, type, duration_ms,
    source, received_at, batch, order_id, content_id, audience
FROM plays
UNION ALL
SELECT
    'screen_events', _part, hour, screen_id, started_at, boot, seq, clock_offset_ms, type, duration_ms,
    source, received_at, batch, toLowCardinality(''), toLowCardinality(''), NULL
FROM screen_events

-- name: last_recorded
SELECT max(batch) FROM line_checksums;

-- name: loaded
SELECT batch, plays + events AS lines FROM loaded_batches WHERE batch BETWEEN {first:UInt32} AND {last:UInt32} AND lines > 0;

-- name: staged_batches
SELECT toDate(started_at, {zone:String}) AS day, batch, if(is_airing, 'plays', 'screen_events') AS name,
$checksum_columns
FROM (
    SELECT * REPLACE (
        if(is_airing, order_id, '') AS order_id, if(is_airing, content_id, '') AS content_id, if(is_airing, audience, NULL) AS audience
    )
    FROM (SELECT *, type IN {airing_types:Array(String)} AS is_airing FROM stage WHERE batch IN {batches:Array(UInt32)})
)
GROUP BY day, batch, is_airing;

-- name: held_batches
SELECT toDate(started_at, {zone:String}) AS day, batch, name,
$checksum_columns
FROM ($main_lines)
WHERE batch IN {batches:Array(UInt32)}
GROUP BY day, batch, name;

-- name: spanned_batches
-- All that is known of a batch that has lost lines: how many it had.
SELECT
    toDate(fromUnixTimestamp64Milli(first_start_ms), {zone:String}) AS day, batch, kind.1 AS name,
    toUInt64(sum(kind.2)) AS lines, 0 AS airtime_ms, 0 AS identities, 0 AS contents
FROM line_spans
ARRAY JOIN [('plays', toInt64(airings)), ('screen_events', toInt64(last_seq - first_seq + 1 - airings))] AS kind
WHERE batch IN {batches:Array(UInt32)}
GROUP BY day, batch, name
HAVING lines > 0;

-- name: recorded
SELECT day, batch, toString(c.name) AS name, lines, airtime_ms, identities, contents
FROM line_checksums AS c FINAL
WHERE day BETWEEN {first:Date} AND {last:Date} AND batch <= {loaded:UInt32} AND lines > 0;

-- name: lines_by_day
SELECT day, sum(lines) AS lines FROM line_checksums GROUP BY day;

-- name: held_days
SELECT toDate(started_at, {zone:String}) AS day, batch, name,
$checksum_columns
FROM ($main_lines)
WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64} - 1, 3600000)
    AND toUnixTimestamp64Milli(started_at) >= {start_ms:Int64} AND toUnixTimestamp64Milli(started_at) < {end_ms:Int64}
    AND batch <= {loaded:UInt32}
GROUP BY day, batch, name;

-- name: given_lines
SELECT batch, if(type IN {airing_types:Array(String)}, 'plays', 'screen_events') AS name,
$checksum_columns
FROM given
GROUP BY batch, name;

-- name: parts
SELECT table, name, cityHash64(table, partition_id, hash_of_all_files) AS part, rows
FROM system.parts
WHERE database = currentDatabase() AND table IN ('plays', 'screen_events', 'summaries') AND active AND rows > 0;

-- name: unread_parts
-- In groups of about so many rows, whose names fit in a bound value.
SELECT table, groupArray(name) AS names, groupArray(part) AS hashes
FROM (
    SELECT *, intDiv(sum(greatest(rows, intDiv({rows:UInt64}, 1000))) OVER (ORDER BY table, name), {rows:UInt64}) AS turn
    FROM (SELECT * FROM parts WHERE part NOT IN (SELECT part FROM part_checksums) LIMIT 1 BY part)
)
GROUP BY table, turn;

-- name: read_line_parts
INSERT INTO part_checksums (part, name, day, lines, airtime_ms, contents)
SELECT {hashes:Array(UInt64)}[indexOf({names:Array(String)}, part_name)], name, day, lines, airtime_ms, contents
FROM (
    SELECT part_name, name, toDate(started_at, {zone:String}) AS day,
    $checksum_columns
    FROM ($main_lines)
    WHERE name = {table:String} AND part_name IN {names:Array(String)}
    GROUP BY part_name, name, day
);

-- name: read_summary_parts
INSERT INTO part_checksums (part, name, day, edition, lines, airtime_ms)
SELECT {hashes:Array(UInt64)}[indexOf({names:Array(String)}, _part)], toString(grain), day, edition, sum(plays), sum(airtime_ms)
FROM summaries
WHERE _part IN {names:Array(String)}
GROUP BY _part, grain, day, edition;

-- name: suspect_days
-- What the parts hold, less what they should hold, is zero. A summary should hold the plays up to its watermark.
WITH marks AS (SELECT day, edition, batch FROM summary_marks)
SELECT DISTINCT day, CAST(name NOT IN ('plays', 'screen_events'), 'Bool') AS is_summary
FROM (
    SELECT day, toString(c.name) AS name, lines, airtime_ms, contents, 1 AS sign
    FROM part_checksums AS c FINAL
    INNER JOIN (SELECT part FROM parts) AS p USING part
    WHERE c.name IN ('plays', 'screen_events') OR (c.name != 'mark' AND (day, edition) IN (SELECT day, edition FROM marks))
    UNION ALL
    SELECT day, holder, toInt64(its_lines), toInt64(its_ms), if(holder = name, its_contents, 0), -1
    FROM (
        SELECT c.day AS day, name, c.batch <= m.batch AS is_summarized,
            sum(lines) AS its_lines, sum(airtime_ms) AS its_ms, sum(contents) AS its_contents
        FROM (SELECT * FROM line_checksums FINAL WHERE batch <= {loaded:UInt32}) AS c
        LEFT JOIN marks AS m ON c.day = m.day
        GROUP BY day, name, is_summarized
    )
    ARRAY JOIN if(
        name = 'plays' AND is_summarized, ['plays', 'daily_delivery', 'order_windows', 'screen_windows'], [toString(name)]
    ) AS holder
)
GROUP BY day, name
HAVING sum(sign * lines) != 0 OR sum(sign * airtime_ms) != 0 OR sumIf(contents, sign = 1) != sumIf(contents, sign = -1)
ORDER BY day;

-- name: days
SELECT day FROM (
    SELECT day FROM line_checksums GROUP BY day
    UNION DISTINCT
    SELECT day FROM summary_marks
    UNION DISTINCT
    SELECT toDate(started_at, {zone:String}) AS day FROM ($main_lines) GROUP BY day
)
ORDER BY day;
