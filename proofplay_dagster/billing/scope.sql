-- name: days_with_lines
SELECT DISTINCT arrayJoin(days) AS day FROM loaded_batches
WHERE batch > {after:UInt32} AND batch <= {through:UInt32}
ORDER BY day;

-- name: amended
-- The orders that a change with effect on a closed day names, or that ran on a screen that it names.
WITH changes AS (
    SELECT order_id, screen_id FROM catalog_changes
    WHERE version > {after:UInt32} AND version <= {through:UInt32} AND first_day <= {closed:Date}
)
SELECT DISTINCT CAST(order_id AS String) AS id FROM changes
UNION ALL
SELECT DISTINCT CAST(order_id AS String) AS id FROM daily_delivery
WHERE day <= {closed:Date} AND screen_id IN (SELECT screen_id FROM changes WHERE order_id = '');

-- name: with_balance
-- The orders whose invoices before a month do not add up to nothing, and the catalogue of their last.
SELECT order_id, argMax(catalog_version, month) AS version
FROM invoices INNER JOIN closes USING month
WHERE month < {month:Date}
GROUP BY order_id
HAVING sum(total) != 0;
