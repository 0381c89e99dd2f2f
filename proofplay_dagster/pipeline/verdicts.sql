-- name: with_earlier_end
-- The latest end of the screen's earlier airings, billable or not, or 0 if it has none.
SELECT
    *,
    max(toUnixTimestamp64Milli(started_at) + duration_ms) OVER (
        PARTITION BY screen_id ORDER BY started_at, boot, seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS earlier_end_ms
FROM ($plays);

-- name: judged
WITH toUnixTimestamp64Milli(a.started_at) AS judged_start_ms
SELECT
    a.*,
    toInt8(multiIf(
        a.order_id = '', $house,
        a.type = 'partial', $partial,
        NOT o.known, $unknown_order,
        NOT s.known, $unknown_screen,
        NOT o.in_flight, $outside_flight,
        o.has_bookings AND (a.order_id, a.screen_id) NOT IN (SELECT order_id, screen_id FROM day_bookings), $not_booked,
        NOT arrayExists((opens, closes) -> opens <= judged_start_ms AND judged_start_ms < closes, s.opens_ms, s.closes_ms), $closed_hours,
        -- These two sources have whole seconds only.
        a.duration_ms + if(a.source IN ('legacy', 'xibo'), 1000, 500) < o.spot_ms, $short,
        judged_start_ms + $overlap_tolerance_ms < a.earlier_end_ms, $overlap,
        $billable
    )) AS reason
FROM ($airings) AS a
LEFT ANY JOIN (SELECT order_id AS id, in_flight, has_bookings, spot_ms, true AS known FROM day_orders) AS o ON a.order_id = o.id
LEFT ANY JOIN (SELECT screen_id AS id, opens_ms, closes_ms, true AS known FROM day_screens) AS s ON a.screen_id = s.id;
