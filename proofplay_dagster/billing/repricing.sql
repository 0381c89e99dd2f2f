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
SELECT order_id, item, day, sum(d.plays) AS plays, sum(d.impressions) AS impressions
FROM daily_delivery AS d
WHERE reason = 'billable' AND order_id IN (SELECT order_id FROM wanted_orders)
    AND (day, screen_id) NOT IN (SELECT toDate(day), screen_id FROM rejudged)
GROUP BY order_id, item, day;

-- name: touched_by_airings
-- An airing that runs past midnight may overlap the next day's first.
SELECT
    toDate(fromUnixTimestamp64Milli(arrayJoin([start_ms, start_ms + duration_ms])), {zone:String}) AS day,
    toString(n.screen_id) AS screen_id, count() AS airings
FROM new_airings AS n
GROUP BY day, screen_id;

-- name: with_new_airings
-- Batch 0 is before every other, so a recount as of any batch reads them.
SELECT
    hour, screen_id, started_at, boot, seq, clock_offset_ms, duration_ms, type, order_id, content_id, source,
    received_at, batch, logged_audience
FROM ($stored)
UNION ALL
SELECT
    toUInt32(intDiv(start_ms, 3600000)), screen_id, fromUnixTimestamp64Milli(start_ms, 'UTC') AS started_at, boot, seq, clock_offset_ms,
    toUInt32(duration_ms), type, order_id, content_id, source, now64(3, 'UTC'), batch, nullIf(audience, -1)
FROM (SELECT *, materialize(toUInt32(0)) AS batch FROM new_airings)
WHERE NOT $is_voided;
