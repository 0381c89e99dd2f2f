-- name: invoices
SELECT number, month, billable_plays, amount, adjustment, total, discount, charges, credits, payable
FROM invoices
WHERE order_id = {order_id:String} AND month IN (SELECT month FROM closes)
    AND month BETWEEN toStartOfMonth({first:Date}) AND {last:Date}
ORDER BY month;

-- name: creatives
SELECT content_id, max(name) AS name FROM creative_terms(version = {version:UInt32})
WHERE order_id = {order_id:String} AND first_day <= {last:Date} AND last_day >= {first:Date}
GROUP BY content_id;

-- name: made_good_by
SELECT order_id FROM order_terms(version = {version:UInt32})
GROUP BY order_id HAVING argMax(makes_good, first_day) = {made_good:String} ORDER BY order_id;
