-- name: has_airings
SELECT count() FROM (SELECT 1 FROM daily_delivery WHERE day BETWEEN {first:Date} AND {last:Date} LIMIT 1);

-- name: one_day
-- A cell is one screen's slot: the whole day, or an hour. What a cell has in excess never fills another's empty time.
WITH
    {until_ms:Int64} AS until_ms,
    toInt64(window) * 1000 AS window_ms,
    -- Verdicts from `closed_hours` on were reached knowing the exact start. For the others, the window decides.
    multiIf(
        reason = 'closed_hours', false,
        reason = 'billable' OR reason > 'closed_hours', true,
        arrayExists((opens, closes) -> opens < window_ms + 600000 AND window_ms < closes, opens_ms, closes_ms)
    ) AS in_hours,
    cells AS (
        SELECT screen_id, slot, sum(open) AS cell_open, sum(paid) AS cell_paid, sum(house) AS cell_house,
               sum(unbilled) AS cell_unbilled, sum(overlap) AS cell_overlap, sum(closed) AS cell_closed,
               sum(airings) AS cell_plays, cell_open - cell_paid - cell_house - cell_unbilled AS cell_left
        FROM (
            SELECT
                CAST(screen_id AS String) AS screen_id, slot, toInt64(0) AS open,
                paid, house, unbilled, overlap, closed, airings
            FROM (
                SELECT
                    screen_id, intDiv(window_ms - {start_ms:Int64}, {slot_ms:Int64}) AS slot,
                    sumIf(airtime_ms, reason = 'billable') AS paid,
                    sumIf(airtime_ms, in_hours AND reason = 'house') AS house,
                    sumIf(airtime_ms, in_hours AND reason NOT IN ('billable', 'house', 'overlap')) AS unbilled,
                    sumIf(airtime_ms, reason = 'overlap') AS overlap,
                    sumIf(airtime_ms, NOT in_hours) AS closed,
                    sum(plays) AS airings
                FROM screen_windows AS w
                LEFT ANY JOIN (SELECT screen_id AS id, opens_ms, closes_ms FROM open_times) AS o ON w.screen_id = o.id
                WHERE day = {day:Date} AND $chosen
                GROUP BY screen_id, slot
                HAVING airings != 0
            )
            UNION ALL
            SELECT
                screen_id, slot,
                arraySum((opens, closes) -> greatest(0, least(closes, slot_ms + {slot_ms:Int64}, until_ms) - greatest(opens, slot_ms)),
                         opens_ms, closes_ms),
                0, 0, 0, 0, 0, 0
            FROM (
                SELECT *, arrayJoin(range(intDiv(until_ms - 1 - {start_ms:Int64}, {slot_ms:Int64}) + 1)) AS slot,
                       {start_ms:Int64} + slot * {slot_ms:Int64} AS slot_ms
                FROM open_times WHERE $chosen
            )
        )
        GROUP BY screen_id, slot
    )
SELECT
    $keys,
    sum(cell_open) AS open_ms, sum(cell_paid) AS paid_ms, sum(cell_house) AS house_ms, sum(cell_unbilled) AS unbilled_ms,
    sum(greatest(cell_left, 0)) AS empty_ms, sum(greatest(-cell_left, 0)) AS excess_ms,
    sum(cell_overlap) AS overlap_ms, sum(cell_closed) AS outside_hours_ms,
    sum(least(cell_paid, cell_open)) AS sold_ms, sum(cell_plays) AS plays
FROM cells
LEFT ANY JOIN (
    SELECT screen_id AS id, venue, venue_type, city, true AS known FROM screen_terms(version = {version:UInt32})
    WHERE {day:Date} BETWEEN first_day AND last_day
) AS s ON cells.screen_id = s.id
GROUP BY ALL;

-- name: chosen
screen_id IN (
    SELECT screen_id FROM screen_terms(version = {version:UInt32})
    WHERE {day:Date} BETWEEN first_day AND last_day AND $places
);
