-- name: has_airings
SELECT count() FROM (SELECT 1 FROM daily_delivery WHERE day BETWEEN {first:Date} AND {last:Date} LIMIT 1);

-- name: ever_chosen
SELECT screen_id FROM screen_terms(version = {version:UInt32}) WHERE $places;

-- name: sums
-- A cell is one screen's slot: a day, or an hour of it. One cell's excess never fills another's empty time.
WITH
    {midnights_ms:Array(Int64)}[day - {first:Date} + 1] AS start_ms,
    least({midnights_ms:Array(Int64)}[day - {first:Date} + 2], {now_ms:Int64}) AS until_ms,
    toInt64(window) * 1000 AS window_ms,
    -- Verdicts from `closed_hours` on were reached knowing the exact start. For the others, the window decides.
    multiIf(
        reason = 'closed_hours', false,
        reason = 'billable' OR reason > 'closed_hours', true,
        arrayExists((opens, closes) -> opens < window_ms + 600000 AND window_ms < closes, opens_ms, closes_ms)
    ) AS in_hours,
    aired AS (
        SELECT
            day, screen_id, intDiv(window_ms - start_ms, {slot_ms:Int64}) AS slot,
            sumIf(airtime_ms, reason = 'billable') AS paid,
            sumIf(airtime_ms, in_hours AND reason = 'house') AS house,
            sumIf(airtime_ms, in_hours AND reason NOT IN ('billable', 'house', 'overlap')) AS unbilled,
            sumIf(airtime_ms, reason = 'overlap') AS overlap,
            sumIf(airtime_ms, NOT in_hours) AS closed,
            sum(plays) AS airings
        FROM screen_windows AS w
        LEFT ANY JOIN (SELECT toDate(day) AS open_on, screen_id AS id, opens_ms, closes_ms FROM open_times) AS o
            ON w.day = o.open_on AND w.screen_id = o.id
        WHERE day BETWEEN {first:Date} AND {last:Date}
            AND (NOT {narrowed:Bool} OR screen_id IN (SELECT screen_id FROM open_times))
        GROUP BY day, screen_id, slot
        HAVING airings != 0
    ),
    slots AS (
        SELECT
            day, screen_id,
            arrayJoin(range(intDiv(until_ms - 1 - start_ms, {slot_ms:Int64}) + 1)) AS slot,
            start_ms + slot * {slot_ms:Int64} AS slot_ms,
            arraySum(
                (opens, closes) -> greatest(0, least(closes, slot_ms + {slot_ms:Int64}, until_ms) - greatest(opens, slot_ms)),
                opens_ms, closes_ms
            ) AS open
        FROM (SELECT * REPLACE (toDate(day) AS day) FROM open_times)
    ),
    cells AS (
        SELECT
            day, screen_id, slot, sum(open) AS cell_open, sum(paid) AS cell_paid, sum(house) AS cell_house,
            sum(unbilled) AS cell_unbilled, sum(overlap) AS cell_overlap, sum(closed) AS cell_closed,
            sum(airings) AS cell_plays, cell_open - cell_paid - cell_house - cell_unbilled AS cell_left
        FROM (
            SELECT day, CAST(screen_id AS String) AS screen_id, slot, toInt64(0) AS open,
                   paid, house, unbilled, overlap, closed, airings
            FROM aired
            UNION ALL
            SELECT day, screen_id, slot, open, 0, 0, 0, 0, 0, 0 FROM slots
        )
        GROUP BY day, screen_id, slot
    )
SELECT
    $keys,
    sum(cell_open) AS open_ms, sum(cell_paid) AS paid_ms, sum(cell_house) AS house_ms, sum(cell_unbilled) AS unbilled_ms,
    sum(greatest(cell_left, 0)) AS empty_ms, sum(greatest(-cell_left, 0)) AS excess_ms,
    sum(cell_overlap) AS overlap_ms, sum(cell_closed) AS outside_hours_ms,
    sum(least(cell_paid, cell_open)) AS sold_ms, sum(cell_plays) AS plays
FROM cells
LEFT JOIN (
    SELECT screen_id AS id, first_day, last_day, venue, venue_type, city, true AS known
    FROM screen_terms(version = {version:UInt32})
) AS s ON cells.screen_id = s.id AND cells.day >= s.first_day AND cells.day <= s.last_day
WHERE $places
GROUP BY $keys;
