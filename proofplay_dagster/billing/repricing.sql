-- name: marks
SELECT * FROM summary_marks;

-- name: affected_orders
-- Those with airings, and with a change of their own or of a screen that they ran on.
WITH changes AS (
    SELECT order_id, screen_id FROM catalog_changes WHERE version > {old:UInt32} AND version <= {new:UInt32}
)
SELECT DISTINCT CAST(aired AS String) AS order_id FROM (
    SELECT DISTINCT order_id AS aired FROM daily_delivery
    WHERE order_id IN (SELECT order_id FROM changes WHERE order_id != '')
    UNION ALL
    SELECT DISTINCT order_id AS aired FROM daily_delivery
    WHERE order_id != '' AND screen_id IN (SELECT screen_id FROM changes WHERE order_id = '')
);

-- name: not_rejudged
SELECT order_id, day, screen_id, plays FROM daily_delivery
WHERE reason = 'billable' AND order_id IN (SELECT order_id FROM wanted_orders)
    AND (day, screen_id) NOT IN (SELECT toDate(day), screen_id FROM rejudged);

-- name: both_sides
SELECT 'old' AS side, * FROM ($before)
UNION ALL
SELECT 'new' AS side, * FROM ($after);

-- name: touched_by_batch
SELECT toDate(fromUnixTimestamp64Milli(arrayJoin([first_start_ms, last_end_ms])), {zone:String}) AS day, groupUniqArray(toString(screen_id)) AS screen_ids
FROM line_spans
WHERE batch = {batch:UInt32} AND airings > 0
GROUP BY day;
