-- name: kept
SELECT * EXCEPT generation FROM screen_days WHERE generation IN {builds:Array(UInt64)};

-- name: kept_but
SELECT * EXCEPT generation FROM screen_days
WHERE generation IN {builds:Array(UInt64)} AND screen_id NOT IN (SELECT screen_id FROM changed);

-- name: fresh
WITH
    indexOf({days:Array(Date)}, day) AS nth,
    {starts_ms:Array(Int64)}[nth] AS day_ms,
    toUInt32(intDiv({ends_ms:Array(Int64)}[nth] - day_ms - 1, 3600000) + 1) AS hours,
    opening AS (SELECT toDate(day) AS day, screen_id, opens_ms, closes_ms FROM open_times),
    windows AS (
        SELECT
            day, screen_id, reason, plays, airtime_ms, toInt64(window) * 1000 AS window_ms, window_ms + 600000 AS window_end_ms,
            toUInt32(intDiv(toUInt32(window_ms - day_ms), 3600000)) AS slot
        FROM screen_windows
        WHERE day IN {days:Array(Date)} AND (NOT {narrowed:Bool} OR screen_id IN (SELECT screen_id FROM wanted))
    ),
    -- Verdicts from `closed_hours` on were reached knowing the exact start. For the others, the window decides.
    multiIf(
        reason = 'billable', 0,
        reason = 'overlap', 3,
        reason = 'closed_hours' OR (reason < 'closed_hours' AND last_closes_ms <= window_ms), 4,
        reason = 'house', 1,
        2
    ) AS use_of_time,
    -- One list holds the hours of the five uses. Grouping by hour too, or joining lists, takes ten times as long.
    aired AS (
        SELECT
            day, CAST(w.screen_id AS String) AS screen_id,
            sumResample(0, $all_slots, 1)(airtime_ms, use_of_time * $slots + slot) AS by_use,
            sumResample(0, $slots, 1)(plays, slot) AS all_airings
        FROM windows AS w
        ASOF LEFT JOIN (
            SELECT day AS open_on, screen_id AS id, last_opens_ms, last_closes_ms
            FROM opening ARRAY JOIN opens_ms AS last_opens_ms, closes_ms AS last_closes_ms
        ) AS o ON w.day = o.open_on AND w.screen_id = o.id AND w.window_end_ms > o.last_opens_ms
        GROUP BY day, w.screen_id
        HAVING arraySum(all_airings) != 0
    ),
    use -> arrayResize(arraySlice(by_use, use * $slots + 1, $slots), hours) AS hours_of
SELECT
    day, screen_id, listed, venue, venue_type, city, day_ms AS start_ms, opens_ms, closes_ms,
    arraySum(hourly_paid) AS paid, arraySum(hourly_house) AS house, arraySum(hourly_unbilled) AS unbilled,
    arraySum(hourly_overlap) AS overlap, arraySum(hourly_closed) AS closed, arraySum(all_airings) AS airings,
    hours_of(0) AS hourly_paid, hours_of(1) AS hourly_house, hours_of(2) AS hourly_unbilled,
    hours_of(3) AS hourly_overlap, hours_of(4) AS hourly_closed, arrayResize(all_airings, hours) AS hourly_airings
FROM (SELECT * FROM aired FULL JOIN opening USING (day, screen_id)) AS cells
LEFT JOIN (
    SELECT screen_id AS id, first_day, last_day, venue, venue_type, city, true AS listed
    FROM screen_terms(version = {version:UInt32})
) AS s ON cells.screen_id = s.id AND cells.day >= s.first_day AND cells.day <= s.last_day;

-- name: days
SELECT
    day, screen_id, listed, venue, venue_type, city, opens_ms, closes_ms, start_ms AS from_ms, {now_ms:Int64} AS until_ms,
    paid, house, unbilled, overlap, closed, airings
FROM ($rows)
WHERE $where;

-- name: hours
SELECT
    day, screen_id, listed, venue, venue_type, city, opens_ms, closes_ms,
    toUInt8(nth_hour - 1) AS slot, start_ms + slot * 3600000 AS from_ms, least(from_ms + 3600000, {now_ms:Int64}) AS until_ms,
    hourly_paid AS paid, hourly_house AS house, hourly_unbilled AS unbilled, hourly_overlap AS overlap,
    hourly_closed AS closed, hourly_airings AS airings
FROM (SELECT * EXCEPT (paid, house, unbilled, overlap, closed, airings) FROM ($rows) WHERE $where)
ARRAY JOIN arrayEnumerate(hourly_paid) AS nth_hour, hourly_paid, hourly_house, hourly_unbilled, hourly_overlap, hourly_closed, hourly_airings
WHERE (listed AND from_ms < until_ms) OR airings != 0;

-- name: sums
-- A cell is one screen's day or hour. One cell's excess never fills another's empty time.
WITH
    arraySum((opens, closes) -> greatest(0, least(closes, until_ms) - greatest(opens, from_ms)), opens_ms, closes_ms) AS open,
    open - paid - house - unbilled AS unused
SELECT
    $keys,
    sum(open) AS open_ms, sum(paid) AS paid_ms, sum(house) AS house_ms, sum(unbilled) AS unbilled_ms,
    sum(greatest(unused, 0)) AS empty_ms, sum(greatest(-unused, 0)) AS excess_ms,
    sum(overlap) AS overlap_ms, sum(closed) AS outside_hours_ms,
    sum(least(paid, open)) AS sold_ms, sum(airings) AS plays
FROM ($cells)
GROUP BY $keys;

-- name: hours_of_cities
SELECT day, slot, $sums
FROM city_hours
WHERE generation IN {builds:Array(UInt64)} AND (empty({cities:Array(String)}) OR city IN {cities:Array(String)})
GROUP BY day, slot;

-- name: write
INSERT INTO screen_days SELECT day, {new_builds:Array(UInt64)}[indexOf({new_days:Array(Date)}, day)], * EXCEPT day FROM ($rows);

-- name: write_cities
INSERT INTO city_hours SELECT day, {new_builds:Array(UInt64)}[indexOf({new_days:Array(Date)}, day)], * EXCEPT day FROM ($sums);
