-- name: marks
SELECT * FROM summary_marks ORDER BY day;

-- name: invoices
SELECT number, month, billable_plays, amount, adjustment, total, credits, payable
FROM invoices
WHERE order_id = {order_id:String} AND month IN (SELECT month FROM closes)
    AND month BETWEEN toStartOfMonth({first:Date}) AND {last:Date}
ORDER BY month;

-- name: billable
SELECT order_id, item, day, sum(d.plays) AS plays, sum(d.impressions) AS impressions
FROM daily_delivery AS d
WHERE order_id = {order_id:String} AND reason = 'billable' AND day <= {through:Date}
GROUP BY order_id, item, day;
