-- name: size
SELECT sum(airings) AS lines, uniqExact(screen_id) AS screens
FROM line_spans
WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) AND intDiv({end_ms:Int64} - 1, 3600000) AND batch > {after:UInt32};

-- name: last_batches
SELECT day, max(batch) AS last_batch FROM loaded_batches ARRAY JOIN days AS day
WHERE batch <= {after:UInt32} AND day IN {period:Array(Date)}
GROUP BY day;

-- name: orders
SELECT DISTINCT order_id FROM ($airings)
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND batch > {after:UInt32};
