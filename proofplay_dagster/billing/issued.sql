-- name: invoices
SELECT * FROM invoices WHERE month = {month:Date} ORDER BY number;

-- name: item_rows
SELECT * EXCEPT (month, position) FROM invoice_items WHERE month = {month:Date} ORDER BY order_id, position;

-- name: item_rows_of_rule_1
-- Such an invoice kept one price, which is shown only if all of its units were billed at it.
SELECT order_id, toUInt64(1) AS item, '' AS name, 'delivery' AS kind, pricing,
       if(rates = '' OR (NOT match(rates, ';') AND toDecimal128OrNull(extract(rates, '[0-9.]+$'), 9) = unit_price),
          unit_price * if(pricing = 'cpm', 1000, 1), NULL) AS price,
       billable_plays, billed_units, bonus_units, amount
FROM invoices WHERE month = {month:Date} ORDER BY order_id;

-- name: adjustments
SELECT * EXCEPT month FROM invoice_adjustments WHERE month = {month:Date} ORDER BY order_id, for_month;

-- name: adjustments_of_rule_1
SELECT order_id, addMonths(month, -1) AS for_month, true AS and_before, late_units AS billed_units, adjustment AS amount
FROM invoices WHERE month = {month:Date} AND (adjustment != 0 OR late_units != 0);

-- name: billed_by_month
SELECT order_id, for_month, sum(billed_units) AS units, sum(amount) AS money
FROM (
    SELECT order_id, month, month AS for_month, billed_units, amount FROM invoices
    UNION ALL
    SELECT order_id, month, for_month, billed_units, amount FROM invoice_adjustments
)
WHERE order_id IN (SELECT order_id FROM wanted_orders) AND month IN (SELECT month FROM closes)
GROUP BY order_id, for_month;

-- name: last_unsplit
SELECT order_id, max(month) AS last_month FROM invoices
WHERE (adjustment != 0 OR late_units != 0) AND month IN (SELECT month FROM closes WHERE rules = 1)
    AND order_id IN (SELECT order_id FROM wanted_orders)
GROUP BY order_id;

-- name: invoiced
SELECT * FROM (
    SELECT order_id, number, month, billed_units + late_units AS units, total, discount
    FROM invoices
    WHERE month < {month:Date} AND month IN (SELECT month FROM closes)
    UNION ALL
    SELECT order_id, toUInt64(0) AS number, month, billed_units AS units, amount AS total, discount
    FROM earlier_deliveries
    WHERE month <= {month:Date} AND month IN (SELECT month FROM closes WHERE earlier = 'settled')
)
ORDER BY month, number;

-- name: earlier_deliveries
SELECT order_id, sum(e.plays) AS plays, sum(e.billed_units) AS billed_units, sum(e.amount) AS amount,
       sum(e.discount) AS discount
FROM earlier_deliveries AS e
WHERE month < {month:Date} AND month IN (SELECT month FROM closes)
GROUP BY order_id;

-- name: count_unfinished
SELECT count() FROM {table:Identifier} WHERE month NOT IN (SELECT month FROM closes);

-- name: last_closed
SELECT max(month) FROM closes;

-- name: delete_unfinished
ALTER TABLE {table:Identifier} DELETE WHERE month > {last_closed:Date};

-- name: next_number
SELECT max(number) + 1 FROM invoices;
