-- name: of_days
SELECT day, batch, catalog_version, rules, edition AS build FROM summary_marks
WHERE day BETWEEN {first:Date} AND {last:Date}
ORDER BY day;

-- name: touched_by_batches
SELECT day
FROM (SELECT arrayJoin(days) AS day, max(batch) AS last_batch FROM loaded_batches GROUP BY day) AS touched
LEFT JOIN summary_marks USING day
WHERE last_batch > batch;

-- name: touched_by_catalog
-- An empty id in `changes` stands for any. Each branch is an indexed or one-column read.
WITH delivered AS (SELECT day, order_id, screen_id FROM daily_delivery WHERE day IN {days:Array(Date)} AND order_id != '')
SELECT DISTINCT day, screen_id FROM (
    SELECT d.day AS day, toString(d.screen_id) AS screen_id
    FROM delivered AS d INNER JOIN changes AS c ON d.order_id = c.order_id
    WHERE d.order_id IN (SELECT order_id FROM changes WHERE screen_id = '') AND c.screen_id = '' AND d.day >= c.first_day
    UNION ALL
    SELECT d.day, toString(d.screen_id)
    FROM delivered AS d INNER JOIN changes AS c ON d.order_id = c.order_id AND d.screen_id = c.screen_id
    WHERE d.order_id IN (SELECT order_id FROM changes WHERE screen_id != '') AND d.day >= c.first_day
    UNION ALL
    SELECT d.day, toString(d.screen_id)
    FROM delivered AS d INNER JOIN changes AS c ON d.screen_id = c.screen_id
    WHERE d.screen_id IN (SELECT screen_id FROM changes WHERE order_id = '') AND c.order_id = '' AND d.day >= c.first_day
);
