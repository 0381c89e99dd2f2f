-- name: invoices
SELECT * FROM invoices WHERE month = {month:Date} ORDER BY number;

-- name: charged
SELECT * FROM (
    SELECT order_id, number, month, billed_units + late_units AS units, total
    FROM invoices
    WHERE month < {month:Date} AND month IN (SELECT month FROM closes)
    UNION ALL
    SELECT order_id, toUInt64(0) AS number, month, billed_units AS units, amount AS total
    FROM earlier_deliveries
    WHERE month <= {month:Date} AND month IN (SELECT month FROM closes WHERE earlier = 'settled')
)
ORDER BY month, number;

-- name: earlier_deliveries
SELECT order_id, sum(e.plays) AS plays, sum(e.billed_units) AS billed_units, sum(e.amount) AS amount
FROM earlier_deliveries AS e
WHERE month < {month:Date} AND month IN (SELECT month FROM closes)
GROUP BY order_id;

-- name: count_unfinished
SELECT count() FROM {table:Identifier} WHERE month NOT IN (SELECT month FROM closes);

-- name: last_closed
SELECT max(month) FROM closes;

-- name: delete_unfinished
ALTER TABLE {table:Identifier} DELETE WHERE month > {last_closed:Date} SETTINGS mutations_sync = 2;

-- name: next_number
SELECT max(number) + 1 FROM invoices;
