-- name: current_version
SELECT max(version) FROM catalog_versions;

-- name: day_orders
SELECT order_id, toBool({day:Date} BETWEEN starts_on AND ends_on) AS in_flight, has_bookings, spot_ms
FROM order_terms(version = {version:UInt32})
WHERE {day:Date} BETWEEN first_day AND last_day;

-- name: day_bookings
SELECT CAST(order_id AS String) AS order_id, CAST(screen_id AS String) AS screen_id
FROM (
    SELECT order_id, screen_id FROM booking_terms(version = {version:UInt32})
    WHERE {day:Date} BETWEEN first_day AND last_day AND order_id IN (
        SELECT order_id FROM order_terms(version = {version:UInt32})
        WHERE {day:Date} BETWEEN greatest(first_day, starts_on) AND least(last_day, ends_on))
);

-- name: day_patterns
-- Screens that open alike around the day. Zones differ by up to 26 hours and hours can span midnight,
-- so no local day further than three days away matters.
SELECT groupArray(screen_id) AS screen_ids, timezone, opens_s, closes_s, own_days, own_ranges,
       least(greatest(active_from, {day:Date} - 3), {day:Date} + 3) AS first_active,
       least(greatest(active_until, {day:Date} - 3), {day:Date} + 3) AS last_active
FROM screen_terms(version = {version:UInt32}) AS screens
LEFT JOIN (
    SELECT screen_id, arraySort(groupArray((day, ranges))) AS own, own.1 AS own_days, own.2 AS own_ranges
    FROM hours_terms(version = {version:UInt32})
    WHERE {day:Date} BETWEEN first_day AND last_day
      AND (endsWith(day, 'day') OR day BETWEEN toString({day:Date} - 3) AND toString({day:Date} + 3))
    GROUP BY screen_id
) AS hours USING screen_id
WHERE {day:Date} BETWEEN first_day AND last_day
GROUP BY ALL;

-- name: changes
SELECT CAST(order_id AS String) AS order_id, CAST(screen_id AS String) AS screen_id, toDate32(day) AS first_day
FROM (
    SELECT order_id, screen_id, min(first_day) AS day FROM catalog_changes
    WHERE alters_verdicts AND version > {after:UInt32} AND version <= {through:UInt32}
    GROUP BY order_id, screen_id
);

-- name: orders
SELECT * FROM order_terms(version = {version:UInt32}) ORDER BY order_id, first_day;

-- name: screens
SELECT * FROM screen_terms(version = {version:UInt32}) ORDER BY screen_id, first_day;
