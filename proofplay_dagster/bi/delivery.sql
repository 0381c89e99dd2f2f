-- name: sizes
SELECT day, count() AS rows FROM daily_delivery WHERE day IN {days:Array(Date)} GROUP BY day;

-- name: write
-- An item's day is split among its screens by their units, in millionths. Each screen gets the running total
-- up to it, less that before it, so the parts add up exactly.
INSERT INTO $data.delivery
WITH
    number -> toInt128(number * 1000000) AS millionths,
    (total, units, so_far, all_units) -> toDecimal128(
        intDiv(millionths(total) * so_far, all_units) - intDiv(millionths(total) * (so_far - units), all_units), 6
    ) / 1000000 AS part_of
SELECT
    day, order_id, item, screen_id, kind, plays, impressions, part_of(billed_units, units, so_far, all_units),
    part_of(amount, units, so_far, all_units), part_of(discount, units, so_far, all_units),
    pricing, item_name, advertiser, campaign, agency, seller, venue, venue_type, city, {build:UInt64}
FROM (
    SELECT
        *,
        multiIf(kind = 'rest', toInt128(1), pricing = 'cpm', millionths(impressions), toInt128(plays)) AS units,
        sum(units) OVER (
            PARTITION BY day, order_id, item, kind ORDER BY screen_id ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
        ) AS so_far,
        greatest(sum(units) OVER (PARTITION BY day, order_id, item, kind), 1) AS all_units
    FROM (
        SELECT day, CAST(d.order_id AS String) AS order_id, item, 'delivery' AS kind, CAST(d.screen_id AS String) AS screen_id,
            sum(d.plays) AS plays, sum(d.impressions) AS impressions
        FROM daily_delivery AS d
        WHERE reason = 'billable' AND day IN {days:Array(Date)}
        GROUP BY day, d.order_id, item, d.screen_id
        HAVING plays != 0
        UNION ALL
        SELECT toDate(day), order_id, item, kind, '', toInt64(0), toDecimal128(0, 6) FROM priced WHERE kind = 'rest'
    ) AS aired
    INNER JOIN (SELECT * REPLACE (toDate(day) AS day) FROM priced) AS money USING (day, order_id, item, kind)
) AS d
LEFT JOIN (
    SELECT screen_id AS id, first_day, last_day, venue, venue_type, city FROM screen_terms(version = {version:UInt32})
) AS s ON d.screen_id = s.id AND d.day >= s.first_day AND d.day <= s.last_day;
